"""Removes the git caches of repositories that this node no longer tests."""

import fcntl
import logging
import shutil
import threading
import time
from pathlib import Path

logger = logging.getLogger(__name__)

_BETWEEN_LOOKS_SECONDS = 3600


def expire_caches(caches: Path, days: float) -> None:
    for folder in caches.glob("*.git"):
        # Each checkout touches the lock file. It stays, since another may be waiting on it.
        lock_file = folder.with_suffix(".lock")
        try:
            with lock_file.open("a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if lock_file.stat().st_mtime < time.time() - days * 86400:
                    shutil.rmtree(folder)
        except BlockingIOError:
            continue
        except OSError as error:
            logger.warning("cannot remove %s: %s", folder, error.strerror)


def keep_expiring_caches(caches: Path, days: float, stopping: threading.Event) -> None:
    def repeat() -> None:
        while not stopping.is_set():
            expire_caches(caches, days)
            stopping.wait(_BETWEEN_LOOKS_SECONDS)

    if days:
        threading.Thread(target=repeat, name="expiry", daemon=True).start()
