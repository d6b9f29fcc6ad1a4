"""What an uploaded attempt brought in place of a checkout."""

import gzip
from pathlib import Path

from orchestrator.git.history import RunHistory
from orchestrator.models import Attempt
from orchestrator.storage.attempt_files import attempt_folder


def paths_file(attempt_id: int) -> Path:
    return attempt_folder(attempt_id) / "files" / "paths.gz"


def repository_paths(attempt: Attempt, history: RunHistory) -> frozenset[str]:
    """The commit's files, or the uploader's list of them if the server lacks the commit."""
    if history.paths or not paths_file(attempt.pk).exists():
        return history.paths
    listed = gzip.decompress(paths_file(attempt.pk).read_bytes()).decode("utf-8-sig", "replace")
    return frozenset(listed.replace("\0", "\n").splitlines()) - {""}
