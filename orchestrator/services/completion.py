"""The last step of a run. It is judged as a whole, and only then finished."""

from collections.abc import Callable

from django.db.models import Count, Q

from orchestrator.domain.lifecycle import State
from orchestrator.models import Attempt, Run
from orchestrator.services import coverage, experiments, lifecycle, pins, verdicts
from orchestrator.services.database import Lock, sole_worker
from orchestrator.services.failsafe import logged_if_it_fails

BEFORE_FINISHING: list[Callable[[Run], None]] = [
    coverage.count_and_gate,
    verdicts.judge_run_and_dependants,
    experiments.settle_automatically,
]
"""These run outside any transaction, and again if they are interrupted or a job is re-run."""
ON_FINISHING: list[Callable[[Run], None]] = [
    experiments.record_ignored,
    pins.record_trial,
]
"""These run in the transaction that finishes the run, so they must be quick."""


def complete(run_id: int, *, wait: bool = True) -> None:
    """Call it after committing whatever may have finished a run's last job."""
    waiting = Run.objects.filter(pk=run_id, state=State.PROCESSING).select_related("project")
    if not waiting.exists():
        return
    with sole_worker(Lock.COMPLETION, run_id, wait=wait) as alone:
        attempts = alone and _finished_attempts(run_id)
        if not attempts or (run := waiting.first()) is None:
            return
        for step in BEFORE_FINISHING:
            with logged_if_it_fails(f"{step.__name__} for {run}"):
                step(run)
        with lifecycle.locked_run(run_id) as run:
            if _finished_attempts(run_id) == attempts:
                lifecycle.finish(run)
                for step in ON_FINISHING:
                    step(run)


def _finished_attempts(run_id: int) -> int:
    """How many there are, or 0 if one is unfinished."""
    found = Attempt.objects.filter(job__run=run_id).aggregate(
        total=Count("pk"), unfinished=Count("pk", filter=Q(outcome=None))
    )
    return 0 if found["unfinished"] else int(found["total"])
