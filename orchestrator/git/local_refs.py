"""Tells whether a repository on this machine has moved, without the five processes of a fetch."""

import hashlib
import os
from pathlib import Path

from orchestrator.git.remotes import Remote


def refs_digest(remote: Remote) -> bytes | None:
    """It changes with every branch and tag. None if only git can tell."""
    if not remote.url.startswith("/"):
        return None
    folder = Path(remote.url, ".git")
    digest = hashlib.sha256()
    try:
        folder = folder if folder.exists() else folder.parent
        # A linked work tree or a reftable has no such folders, and raises.
        _add_loose(digest, f"{folder}/refs/heads")
        _add_loose(digest, f"{folder}/refs/tags")
        # After the loose ones: git packs a ref before it removes its file.
        if (packed := folder / "packed-refs").exists():
            digest.update(packed.read_bytes())
    except OSError:
        return None
    return digest.digest()


def _add_loose(digest: "hashlib._Hash", folder: str) -> None:
    with os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda each: each.name):
            if entry.is_dir():
                _add_loose(digest, entry.path)
                continue
            target = Path(entry.path).read_bytes()
            if target.startswith(b"ref:"):
                raise OSError("A symbolic ref can follow a ref that is not read here.")
            digest.update(os.fsencode(entry.path) + b"\0" + target)
