"""Asks a project's repository about commits, without waiting long for it or relying on it."""

import logging
import threading
from collections import defaultdict
from collections.abc import Sequence

from orchestrator.errors import RefusalError
from orchestrator.git.mirror import Commit, Mirror
from orchestrator.git.remotes import Remote

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 10
# One fetch a mirror, so that a host that hangs does not collect threads.
_fetching: dict[str, threading.Lock] = defaultdict(threading.Lock)


def look_up(mirror: Mirror, remote: Remote, refs: Sequence[str]) -> dict[str, Commit]:
    """Those that were found in time. A slow fetch goes on, for the sake of later questions."""
    found: dict[str, Commit] = {}
    turn = _fetching[mirror.key]

    def resolve_all() -> None:
        if not turn.acquire(timeout=PATIENCE_SECONDS):
            return
        try:
            for ref in refs:
                try:
                    found[ref] = mirror.resolve(remote, ref)
                except (RefusalError, OSError) as error:
                    logger.info("Could not look %s up: %s", ref, error)
        finally:
            turn.release()

    thread = threading.Thread(target=resolve_all, name="look-up", daemon=True)
    thread.start()
    thread.join(PATIENCE_SECONDS)
    return dict(found)
