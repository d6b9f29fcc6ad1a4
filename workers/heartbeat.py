"""The thread that renews the node's leases and brings back the server's orders."""

import logging
import threading
from collections.abc import Callable

from workers.client import ServerRefused, ServerUnavailable
from workers.retrying import pauses

logger = logging.getLogger(__name__)


class Heart:
    def __init__(
        self, beat: Callable[[], None], on_rejection: Callable[[ServerRefused], None]
    ) -> None:
        self._beat, self._on_rejection = beat, on_rejection
        self._due = threading.Event()
        self._listeners: list[threading.Event] = []

    def start(self, interval_seconds: float) -> None:
        threading.Thread(
            target=self._keep_beating, args=(interval_seconds,), name="heartbeat", daemon=True
        ).start()

    def wake(self) -> None:
        self._due.set()

    def beat_now(self, patience_seconds: float) -> None:
        """Wait until a beat that began after this call has been tried."""
        tried = threading.Event()
        self._listeners.append(tried)
        self.wake()
        tried.wait(patience_seconds)

    def _keep_beating(self, interval: float) -> None:
        outage_pauses, failures = pauses(), 0
        while True:
            self._due.clear()
            listeners = [self._listeners.pop() for _ in range(len(self._listeners))]
            pause = interval
            try:
                self._beat()
                if failures > 1:
                    logger.info("the server answers again")
                outage_pauses, failures = pauses(), 0
            except (ServerUnavailable, ServerRefused) as error:
                if isinstance(error, ServerRefused) and error.ends_agent:
                    self._on_rejection(error)
                    return
                failures += 1
                if failures == 2:
                    logger.warning("the server does not answer (%s); jobs go on", error)
                pause = min(next(outage_pauses), interval)
            except Exception:
                logger.exception("a heartbeat failed")
            for listener in listeners:
                listener.set()
            self._due.wait(pause)
