"""Stores an attempt's results, by COPY: `bulk_create` takes three times as long."""

import hashlib
import json
from collections.abc import Sequence
from uuid import UUID

from django.db import connection, transaction

from orchestrator.domain.results import AttemptReport, TestResult
from orchestrator.models import Attempt, Environment, FailureText, Result
from orchestrator.services.database import Lock, lock_until_commit

_MOST_TRIES = 2**15 - 1

_STAGE = """
CREATE TEMPORARY TABLE incoming (
    digest uuid, name text, outcome smallint, duration float8, tries smallint, flaky bool,
    message text, detail text
)
"""
# LIMIT holds the planner to one index lookup a row, whatever its statistics say of a project that
# has just grown. The sort ends the lookups before the inserts begin, and fills indexes in order.
_STORE = """
WITH known AS MATERIALIZED (
    SELECT i.*, t.id AS known_test, s.id AS known_series
    FROM (SELECT * FROM incoming ORDER BY digest) i
    LEFT JOIN LATERAL (
        SELECT id FROM orchestrator_test
        WHERE project_id = %(project)s AND digest = i.digest LIMIT 1
    ) t ON true
    LEFT JOIN LATERAL (
        SELECT id FROM orchestrator_series
        WHERE test_id = t.id AND job_name = %(job)s AND pool_id = %(pool)s LIMIT 1
    ) s ON true
    ORDER BY s.id, t.id, i.digest
), named AS MATERIALIZED (
    SELECT *,
        coalesce(known_test, nextval('orchestrator_test_id_seq')) AS test_id,
        coalesce(known_series, nextval('orchestrator_series_id_seq')) AS series_id
    FROM known
), tests AS (
    INSERT INTO orchestrator_test (id, project_id, digest, name)
    SELECT test_id, %(project)s, digest, name FROM named WHERE known_test IS NULL
), series AS (
    INSERT INTO orchestrator_series (id, test_id, job_name, pool_id)
    SELECT series_id, test_id, %(job)s, %(pool)s FROM named WHERE known_series IS NULL
), texts AS (
    INSERT INTO orchestrator_failuretext (attempt_id, series_id, message, detail)
    SELECT %(attempt)s, series_id, message, detail FROM named WHERE message <> '' OR detail <> ''
)
INSERT INTO orchestrator_result (attempt_id, series_id, outcome, duration, tries, flaky)
SELECT %(attempt)s, series_id, outcome, duration, tries, flaky FROM named
"""


def name_digest(name: str) -> UUID:
    return UUID(bytes=_digest(name))


def _digest(name: str) -> bytes:
    return hashlib.blake2b(name.encode(), digest_size=16).digest()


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
            # A uuid travels as its 16 bytes, and making 100,000 UUID objects takes 0.2 s.
            copy.set_types(["bytea", "text", "int2", "float8", "int2", "bool", "text", "text"])
            for each in results:
                numbers = (int(each.outcome), each.duration, min(each.tries, _MOST_TRIES))
                texts = (each.message, each.detail)
                copy.write_row((_digest(each.name), each.name, *numbers, each.flaky, *texts))
        # Pools bring the same new names at once.
        lock_until_commit(Lock.TEST_NAMES, job.run.project_id)
        cursor.execute("SET LOCAL work_mem = '64MB'")
        cursor.execute(_STORE, keys)
        cursor.execute("DROP TABLE incoming")


def store_environment(report: AttemptReport) -> Environment | None:
    if not report.packages:
        return None
    fields = {"python_version": report.python_version, "packages": report.packages}
    digest = hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()
    return Environment.objects.get_or_create(digest=digest, defaults=fields)[0]
