"""Adds each ended attempt to the hourly usage rows."""

from datetime import timedelta

from django.db import connection

from orchestrator.models import Attempt

_HOUR = timedelta(hours=1)
_ADD = """
INSERT INTO orchestrator_usagehour AS row
    (hour, pool_id, project_id, card_seconds, attempts, wait_seconds)
VALUES (%s, %s, %s, %s, %s, %s)
ON CONFLICT (hour, pool_id, project_id) DO UPDATE SET
    card_seconds = row.card_seconds + excluded.card_seconds,
    attempts = row.attempts + excluded.attempts,
    wait_seconds = row.wait_seconds + excluded.wait_seconds
"""


def record(attempt: Attempt, project_id: int) -> None:
    """Call it in the transaction that ends the attempt, so that it counts once."""
    start, end = attempt.started_at, attempt.ended_at
    if start is None or end is None:
        return
    hour = start.replace(minute=0, second=0, microsecond=0)
    started, waited = 1, max((start - (attempt.ready_at or start)).total_seconds(), 0)
    with connection.cursor() as cursor:
        while hour <= end:
            held = (min(end, hour + _HOUR) - max(start, hour)).total_seconds() * len(attempt.cards)
            cursor.execute(_ADD, [hour, attempt.job.pool_id, project_id, held, started, waited])
            hour, started, waited = hour + _HOUR, 0, 0
