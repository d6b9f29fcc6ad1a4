from collections.abc import Sequence

from orchestrator import sql
from orchestrator.git.history import RunHistory
from orchestrator.models import Attempt, AttemptFile
from orchestrator.parsers.attempt_report import AttemptReport, ReportFile, read_attempt
from orchestrator.parsers.node_ids import NodeIds
from orchestrator.queries.uploads import repository_paths
from orchestrator.storage.attempt_files import file_path
from workers.protocol.messages import FileKind


def files_of(attempt: Attempt) -> list[AttemptFile]:
    return sql.load(AttemptFile, "attempt_id = %(pk)s ORDER BY kind, name", pk=attempt.pk)


def report_of(attempt: Attempt, sent: Sequence[AttemptFile] | None = None) -> AttemptReport:
    """Read an attempt's raw reports. `sent` is its files, if the caller has them already."""
    files = [
        ReportFile(FileKind(file.kind), file.name, file_path(attempt.pk, file.key))
        for file in (files_of(attempt) if sent is None else sent)
        if file.kind in (FileKind.PYTEST_STREAM, FileKind.JUNIT)
    ]
    return read_reports(attempt, files)


def read_reports(attempt: Attempt, files: Sequence[ReportFile]) -> AttemptReport:
    if not attempt.outside_node:
        return read_attempt(files, attempt.selection)
    # No plugin saw these tests, so their node ids have to be worked out.
    node_ids = NodeIds(repository_paths(attempt, RunHistory(attempt.job.run)))
    return read_attempt(files, label=node_ids.of)
