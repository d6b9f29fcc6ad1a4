"""Runs, with their jobs and attempts."""

from django.db.models import Prefetch, Q, QuerySet

from orchestrator.access import Actor
from orchestrator.domain.lifecycle import RED, State
from orchestrator.domain.rerun import JobFacts
from orchestrator.models import Attempt, Job, Run

STATUS_FILTERS = {
    "red": Q(outcome__in=RED),
    "passed": Q(outcome="passed"),
    "active": ~Q(state=State.FINISHED),
    "cancelled": Q(outcome="cancelled"),
    "experiments": ~Q(purpose=""),
}


def visible_runs(actor: Actor) -> QuerySet[Run]:
    runs = Run.objects.filter(project__in=actor.projects())
    return runs.select_related("project").order_by("-pk")


def visible_jobs(actor: Actor) -> QuerySet[Job]:
    jobs = Job.objects.filter(run__project__in=actor.projects())
    return jobs.select_related("run__project", "pool")


def visible_attempts(actor: Actor) -> QuerySet[Attempt]:
    attempts = Attempt.objects.filter(job__run__project__in=actor.projects()).defer("selection")
    return attempts.select_related("job__run__project", "job__pool", "node")


def attempts_of_jobs() -> "Prefetch[str]":
    return Prefetch("attempts", Attempt.objects.select_related("node").defer("selection"))


def with_jobs(runs: QuerySet[Run]) -> QuerySet[Run]:
    """Three queries, however many runs, jobs and attempts there are."""
    jobs = Job.objects.select_related("pool").prefetch_related(attempts_of_jobs())
    return runs.prefetch_related(Prefetch("jobs", jobs))


def job_facts(run: Run) -> list[JobFacts]:
    rows = run.jobs.values_list("pk", "name", "pool__name", "needs", "outcome", "excuse")
    return [
        JobFacts(pk, name, pool or "", needs, end, bool(excuse))
        for pk, name, pool, needs, end, excuse in rows
    ]
