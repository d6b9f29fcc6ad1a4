"""The one place where state changes.

Whoever changes a run's attempts holds that run's lock, and calls `advance` before committing.
A run whose jobs are over stays `processing` until `completion.complete` has judged it as a whole.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from orchestrator.domain.lifecycle import (
    NEXT_STATES,
    Outcome,
    State,
    combined_outcome,
    combined_state,
)
from orchestrator.models import Attempt, Cause, CommitCheck, Event, Job, Lease, Run


@contextmanager
def locked_run(run_id: int) -> Iterator[Run]:
    with transaction.atomic():
        # NO KEY lets others still insert rows that point at the run.
        yield Run.objects.select_for_update(no_key=True).get(pk=run_id)


def transition(
    attempt: Attempt, state: State, *, text: str = "", actor: str = "", **changes: Any
) -> bool:
    """Move an attempt on, unless someone else has since it was read."""
    if state not in NEXT_STATES[State(attempt.state)]:
        return False
    if not Attempt.objects.filter(pk=attempt.pk, state=attempt.state).update(
        state=state, waiting_reason="", **changes
    ):
        return False
    if state != State.RUNNING and attempt.state != State.PROCESSING:
        Lease.objects.filter(attempt=attempt).delete()
    attempt.state = state
    for name, value in changes.items():
        setattr(attempt, name, value)
    Job.objects.filter(pk=attempt.job_id).update(state=state, outcome=attempt.outcome)
    Event.objects.create(
        run_id=attempt.job.run_id, attempt=attempt, kind=attempt.status, text=text, actor=actor
    )
    return True


def queue_attempt(previous: Attempt, cause: Cause, *, actor: str = "", **fields: Any) -> Attempt:
    """Add an attempt beside a job's finished last one."""
    job = previous.job
    attempt = Attempt.objects.create(job=job, number=previous.number + 1, cause=cause, **fields)
    Job.objects.filter(pk=job.pk).update(state=State.QUEUED, outcome=None)
    if cause == Cause.RERUN:
        Job.objects.filter(pk=job.pk).exclude(excuse="").update(excuse="")
    Event.objects.create(
        run_id=job.run_id, attempt=attempt, kind=State.QUEUED, text=cause.label, actor=actor
    )
    return attempt


def advance(run: Run) -> bool:
    """Release or skip the jobs that wait for others, and update the run. True if any got ready."""
    jobs = list(run.jobs.values_list("pk", "name", "state", "outcome", "excuse"))
    states = {pk: state for pk, _, state, _, _ in jobs}
    outcomes: dict[str, dict[int, str | None]] = defaultdict(dict)
    for pk, name, _, outcome, excuse in jobs:
        outcomes[name][pk] = Outcome.PASSED if excuse else outcome

    ready = []
    held_back = Attempt.objects.filter(job__run=run, state=State.QUEUED, ready_at=None)
    # Jobs are stored with their needs first, so one pass carries a skip down a whole chain.
    for attempt in held_back.select_related("job").order_by("job_id"):
        needs = {name: set(outcomes[name].values()) for name in attempt.job.needs}
        if why := attempt.job.excuse:
            transition(attempt, State.FINISHED, outcome=Outcome.SKIPPED, summary=why, text=why)
            states[attempt.job_id] = State.FINISHED
        elif red := [name for name, seen in needs.items() if seen - {None, Outcome.PASSED}]:
            why = f"Skipped because {', '.join(red)} did not pass."
            transition(attempt, State.FINISHED, outcome=Outcome.SKIPPED, summary=why, text=why)
            states[attempt.job_id] = State.FINISHED
            outcomes[attempt.job.name][attempt.job_id] = Outcome.SKIPPED
        elif pending := [name for name, seen in needs.items() if None in seen]:
            why = f"Waiting for {', '.join(pending)} to pass."
            if why != attempt.waiting_reason:
                Attempt.objects.filter(pk=attempt.pk).update(waiting_reason=why)
        else:
            ready.append(attempt.pk)
    if ready:
        Attempt.objects.filter(pk__in=ready).update(ready_at=timezone.now(), waiting_reason="")

    state = combined_state(states.values())
    if state == State.FINISHED and not run.is_finished:
        state = State.PROCESSING
    if state != run.state:
        run.state, run.outcome, run.finished_at, run.objections = state, None, None, []
        run.gates = []
        run.save(update_fields=["state", "outcome", "finished_at", "objections", "gates"])
    note_change(run.pk)
    return bool(ready)


def finish(run: Run) -> None:
    jobs = run.jobs.values_list("outcome", "excuse")
    outcomes = [outcome for outcome, excuse in jobs if outcome == Outcome.PASSED or not excuse]
    outcomes += [Outcome.FAILED] if run.objections and not run.gates_excuse else []
    # A run whose jobs are all excused has shown nothing, so it has not passed.
    run.state, run.outcome = State.FINISHED, combined_outcome(outcomes or [Outcome.SKIPPED])
    run.finished_at = timezone.now()
    run.save(update_fields=["state", "outcome", "finished_at"])
    note_change(run.pk)


def note_change(run_id: int) -> None:
    """Has GitHub told anew. Call it in the transaction that changes what the run's report says."""
    CommitCheck.objects.filter(run=run_id).update(changes=F("changes") + 1)
