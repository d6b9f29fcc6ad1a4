"""Reads an ended attempt's reports and gives it its outcome."""

import logging
from dataclasses import asdict

from django.db import InterfaceError, OperationalError

from orchestrator.domain.judgement import NODE_ENDINGS, Evidence, Judgement, judge
from orchestrator.domain.lifecycle import Outcome, State
from orchestrator.domain.results import TestOutcome, TestResult, count
from orchestrator.domain.text import storable
from orchestrator.models import Attempt, Job
from orchestrator.queries.reports import report_of
from orchestrator.queries.results import job_counts
from orchestrator.services import completion, ingest, lifecycle, reruns, scheduling
from orchestrator.services.database import Lock, sole_worker
from orchestrator.storage.attempt_files import attempt_folder
from orchestrator.storage.log_files import Log
from orchestrator.storage.log_lines import find_lines
from workers.protocol.messages import Ending

logger = logging.getLogger(__name__)


def conclude(attempt_id: int) -> None:
    """Safe to repeat, to interrupt and to start twice at once."""
    with sole_worker(Lock.CONCLUSION, attempt_id) as alone:
        waiting = Attempt.objects.filter(pk=attempt_id, state=State.PROCESSING)
        attempt = waiting.select_related("job__run").first() if alone else None
        if attempt is None:
            return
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
    report = report_of(attempt)
    results = report.results
    if attempt.ending in NODE_ENDINGS:
        results = []  # What a failing node saw is never held against a test.
    elif attempt.ending == Ending.CANCELLED:
        # The test that was stopped reads as an error, through no fault of its own.
        results = [result for result in results if result.outcome != TestOutcome.ERROR]
    else:
        attempt.problems.extend(map(storable, report.problems))
    attempt.notes.extend(map(storable, report.notes))
    attempt.environment = ingest.store_environment(report)
    ingest.store_results(attempt, results)
    counts = count(results)
    attempt.counts = asdict(counts)
    attempt.focus_line = _line_of_first_failure(attempt, results)
    return judge(
        Evidence(
            ending=attempt.ending,
            exit_code=attempt.exit_code,
            detail=_cancellation_reason(attempt) or attempt.summary,
            counts=counts,
            problems=attempt.problems,
            expects_tests=report.expects_tests,
        )
    )


def _line_of_first_failure(attempt: Attempt, results: list[TestResult]) -> int | None:
    messages = (each.message.strip() for each in results if each.outcome.is_failure)
    if not (message := next(filter(None, messages), "")):
        return None
    # Runners shorten long messages, and some leave out the exception's name.
    said = message.splitlines()[0][:60]
    with Log(attempt_folder(attempt.pk)) as log:
        wordings = filter(None, (said, said.partition(": ")[2]))
        return next((line for text in wordings for line in find_lines(log, text)), None)


def _cancellation_reason(attempt: Attempt) -> str | None:
    if attempt.ending != Ending.CANCELLED:
        return None
    return attempt.events.filter(kind="cancel").values_list("text", flat=True).last()


def _finish(attempt: Attempt, judgement: Judgement) -> None:
    counts = job_counts(attempt, judgement.outcome)
    with lifecycle.locked_run(attempt.job.run_id) as run:
        attempt.refresh_from_db(fields=["cancel_requested"])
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
            environment=attempt.environment,
        )
        Job.objects.filter(pk=attempt.job_id).update(counts=counts)
        reruns.retry_if_due(attempt)
        released = lifecycle.advance(run)
    if released:
        scheduling.schedule()
    completion.complete(run.pk)
