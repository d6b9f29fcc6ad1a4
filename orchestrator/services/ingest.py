"""Stores an attempt's results, by COPY: `bulk_create` takes three times as long."""

import hashlib
import json
from collections.abc import Sequence
from uuid import UUID

from django.db import connection, transaction

from orchestrator.domain.results import AttemptReport, TestResult
from orchestrator.models import Attempt, Environment, FailureText, Result

_MOST_TRIES = 2**15 - 1

_STAGE = """
CREATE TEMPORARY TABLE incoming (
    digest uuid, name text, outcome smallint, duration float8, tries smallint, flaky bool,
    message text, detail text
)
"""
# Names go in sorted, so that pools which bring the same new names at once cannot deadlock.
# NOT EXISTS keeps known names from using up ids.
_STORE = (
    "ANALYZE incoming (digest)",
    """
    INSERT INTO orchestrator_test (project_id, digest, name)
    SELECT %(project)s, digest, name FROM incoming i
    WHERE NOT EXISTS (
        SELECT FROM orchestrator_test t WHERE t.project_id = %(project)s AND t.digest = i.digest
    )
    ORDER BY digest
    ON CONFLICT DO NOTHING
    """,
    """
    INSERT INTO orchestrator_series (test_id, job_name, pool_id)
    SELECT t.id, %(job)s, %(pool)s
    FROM incoming i JOIN orchestrator_test t ON t.project_id = %(project)s AND t.digest = i.digest
    WHERE NOT EXISTS (
        SELECT FROM orchestrator_series s
        WHERE s.test_id = t.id AND s.job_name = %(job)s AND s.pool_id = %(pool)s
    )
    ORDER BY t.id
    ON CONFLICT DO NOTHING
    """,
    """
    WITH found AS (
        SELECT s.id AS series_id, i.outcome, i.duration, i.tries, i.flaky, i.message, i.detail
        FROM incoming i
        JOIN orchestrator_test t ON t.project_id = %(project)s AND t.digest = i.digest
        JOIN orchestrator_series s
            ON s.test_id = t.id AND s.job_name = %(job)s AND s.pool_id = %(pool)s
    ), texts AS (
        INSERT INTO orchestrator_failuretext (attempt_id, series_id, message, detail)
        SELECT %(attempt)s, series_id, message, detail FROM found
        WHERE message <> '' OR detail <> ''
    )
    INSERT INTO orchestrator_result (attempt_id, series_id, outcome, duration, tries, flaky)
    SELECT %(attempt)s, series_id, outcome, duration, tries, flaky FROM found
    """,
    "DROP TABLE incoming",
)


def name_digest(name: str) -> UUID:
    return UUID(bytes=hashlib.blake2b(name.encode(), digest_size=16).digest())


def store_results(attempt: Attempt, results: Sequence[TestResult]) -> None:
    """Replaces what an interrupted earlier try may have stored."""
    if not results:
        return
    job = attempt.job
    keys: dict[str, int | str | None] = {
        "project": job.run.project_id,
        "job": job.name,
        "pool": job.pool_id,
        "attempt": attempt.pk,
    }
    with transaction.atomic(), connection.cursor() as cursor:
        Result.objects.filter(attempt=attempt).delete()
        FailureText.objects.filter(attempt=attempt).delete()
        cursor.execute(_STAGE)
        with (
            connection.wrap_database_errors,
            cursor.copy("COPY incoming FROM STDIN (FORMAT BINARY)") as copy,
        ):
            copy.set_types(["uuid", "text", "int2", "float8", "int2", "bool", "text", "text"])
            for each in results:
                numbers = (int(each.outcome), each.duration, min(each.tries, _MOST_TRIES))
                texts = (each.message, each.detail)
                copy.write_row((name_digest(each.name), each.name, *numbers, each.flaky, *texts))
        for statement in _STORE:
            cursor.execute(statement, keys)


def store_environment(report: AttemptReport) -> Environment | None:
    if not report.packages:
        return None
    fields = {"python_version": report.python_version, "packages": report.packages}
    digest = hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()
    return Environment.objects.get_or_create(digest=digest, defaults=fields)[0]
