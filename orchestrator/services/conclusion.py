"""Reads an ended attempt's reports and gives it its outcome."""

import json
import logging
from dataclasses import asdict

from django.db import InterfaceError, OperationalError

from orchestrator import sql
from orchestrator.domain.causes import with_job_cause
from orchestrator.domain.judgement import NODE_ENDINGS, Evidence, Judgement, judge
from orchestrator.domain.lifecycle import RED, Outcome, State
from orchestrator.domain.results import AttemptReport, TestOutcome, TestResult, count
from orchestrator.domain.text import storable
from orchestrator.git.history import RunHistory
from orchestrator.models import Attempt
from orchestrator.queries.analysis import Analyser
from orchestrator.queries.reports import files_of, report_of
from orchestrator.queries.results import job_counts
from orchestrator.queries.runs import UP_TO_PROJECT
from orchestrator.services import (
    completion,
    coverage,
    diagnosis,
    health,
    ingest,
    lifecycle,
    quarantine,
    reruns,
    scheduling,
    usage,
    verdicts,
)
from orchestrator.services.database import Lock, sole_worker
from orchestrator.services.failsafe import logged_if_it_fails
from workers.protocol.messages import Ending, FileKind

logger = logging.getLogger(__name__)

_COUNT_AND_ASK = """
WITH counted AS (UPDATE orchestrator_job SET counts = %(counts)s WHERE id = %(job)s)
SELECT cancel_requested FROM orchestrator_attempt WHERE id = %(attempt)s
"""


def conclude(attempt_id: int) -> None:
    """Safe to repeat, to interrupt and to start twice at once."""
    with sole_worker(Lock.CONCLUSION, attempt_id) as alone:
        waiting = "id = %(pk)s AND state = 'processing'"
        if not (found := alone and sql.load(Attempt, waiting, *UP_TO_PROJECT, pk=attempt_id)):
            return
        attempt = found[0]
        try:
            judgement = _read_and_judge(attempt)
        except (OperationalError, InterfaceError):
            raise  # The database is away. The sweep will try again.
        except Exception as error:
            # Anything else would fail the same way again, and the run would never finish.
            logger.exception("Could not read the reports of attempt %s", attempt_id)
            why = storable(f"The server could not read the reports: {error!r}")
            judgement = Judgement(Outcome.INFRA_ERROR, why)
        _finish(attempt, judgement)


def _read_and_judge(attempt: Attempt) -> Judgement:
    files = files_of(attempt)
    report = report_of(attempt, files)
    results = _believed_results(attempt, report)
    attempt.notes.extend(map(storable, report.notes))
    attempt.environment = ingest.store_environment(report) or attempt.environment
    ingest.store_results(attempt, results)
    counts = count(results)
    attempt.counts = asdict(counts)
    if results or attempt.environment_id:
        attempt.save(update_fields=["environment", "counts"])

    history = RunHistory(attempt.job.run)
    if any(file.kind == FileKind.COVERAGE for file in files):
        coverage.read_attempt(attempt, history)
    analyser = Analyser(attempt, history)
    causes = analyser.test_causes(results) if attempt.ending != Ending.CANCELLED else []
    quarantined = quarantine.excuse(attempt, causes) if causes else set()
    judgement = judge(
        Evidence(
            ending=attempt.ending,
            exit_code=attempt.believed_exit_code,
            detail=_cancellation_reason(attempt) or attempt.summary,
            counts=counts,
            problems=attempt.problems,
            expects_tests=report.expects_tests,
            quarantined=len(quarantined),
        )
    )
    if judgement.outcome in RED and counts.failed + counts.error == len(quarantined):
        causes = with_job_cause(causes, analyser.job_cause(judgement.summary))
    with logged_if_it_fails(f"The diagnosis of attempt {attempt.pk}"):
        if causes:
            diagnosis.store_causes(attempt, history, causes, quarantined)
        if results and attempt.ending != Ending.CANCELLED:
            health.record_timings(attempt)
            health.refresh(attempt)
            quarantine.apply_rule(attempt)
        if causes:
            verdicts.judge_attempt(attempt, history)
    return judgement


def _believed_results(attempt: Attempt, report: AttemptReport) -> list[TestResult]:
    if attempt.ending in NODE_ENDINGS:
        return []  # What a failing node saw is never held against a test.
    if attempt.ending == Ending.CANCELLED:
        # The test that was stopped reads as an error, through no fault of its own.
        return [result for result in report.results if result.outcome != TestOutcome.ERROR]
    attempt.problems.extend(map(storable, report.problems))
    return report.results


def _cancellation_reason(attempt: Attempt) -> str | None:
    if attempt.ending != Ending.CANCELLED:
        return None
    return attempt.events.filter(kind="cancel").values_list("text", flat=True).last()


def _finish(attempt: Attempt, judgement: Judgement) -> None:
    counts = job_counts(attempt, judgement.outcome)
    with lifecycle.locked_run(attempt.job.run_id) as run:
        [(attempt.cancel_requested,)] = sql.rows(
            _COUNT_AND_ASK, attempt=attempt.pk, job=attempt.job_id, counts=json.dumps(counts)
        )
        lifecycle.transition(
            attempt,
            State.FINISHED,
            text=judgement.summary,
            outcome=judgement.outcome,
            summary=judgement.summary,
            problems=attempt.problems,
            notes=[*attempt.notes, *judgement.notes],
            counts=attempt.counts,
            focus_line=attempt.focus_line,
            saved_card_seconds=usage.record_saving(attempt),
        )
        reruns.retry_if_due(attempt)
        released = lifecycle.advance(run)
    if released:
        scheduling.schedule()
    completion.complete(run.pk)
