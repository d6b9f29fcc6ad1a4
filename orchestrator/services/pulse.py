"""Tells a silent node from a deaf server.

Every web process marks the database a few times a heartbeat. A gap in the marks means that
heartbeats could not have been taken either, so no lease expires until a whole lease time later.
"""

import logging
import threading
import time
from datetime import datetime, timedelta

from django.conf import settings
from django.db import Error, connection

from orchestrator.models import ServerPulse

logger = logging.getLogger(__name__)

_BEAT = """
INSERT INTO orchestrator_serverpulse AS pulse (id, steady_since, last_beat_at)
VALUES (1, now(), now())
ON CONFLICT (id) DO UPDATE SET
    last_beat_at = now(),
    steady_since = CASE WHEN pulse.last_beat_at < now() - make_interval(secs => %s)
        THEN now() ELSE pulse.steady_since END
"""


def _longest_gap() -> timedelta:
    return timedelta(seconds=settings.HEARTBEAT_SECONDS * 2)


def beat() -> None:
    with connection.cursor() as cursor:
        cursor.execute(_BEAT, [_longest_gap().total_seconds()])


def is_steady(now: datetime) -> bool:
    return ServerPulse.objects.filter(
        last_beat_at__gte=now - _longest_gap(),
        steady_since__lte=now - timedelta(seconds=settings.LEASE_SECONDS),
    ).exists()


def start() -> None:
    threading.Thread(target=_beat_forever, name="pulse", daemon=True).start()


def _beat_forever() -> None:
    while True:
        try:
            beat()
        except Error as error:
            logger.info("No pulse: %s", error)
            connection.close()
        time.sleep(settings.HEARTBEAT_SECONDS / 2)
