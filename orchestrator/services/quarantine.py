"""Tests that still run and are shown, but do not fail their job."""

from collections.abc import Sequence

from django.db import transaction
from django.utils import timezone

from orchestrator import sql
from orchestrator.domain.causes import Cause
from orchestrator.domain.flakiness import State
from orchestrator.domain.text import storable
from orchestrator.models import Attempt, Failure, Job, Pool, Quarantine, SeriesHealth, Test
from orchestrator.services import audit
from orchestrator.services.terms import Terms

DEFAULT_DAYS = 14
_RECENT_FAILURES = 20
# The automatic rule wants more proof than the list of flaky tests does.
_FLAKES_FOR_THE_RULE = 3
_IN_FORCE = """
SELECT id FROM orchestrator_quarantine
WHERE project_id = %(project)s AND pool_id = %(pool)s AND lifted_at IS NULL AND expires_at > %(now)s
"""


@transaction.atomic
def quarantine(test: Test, pool: Pool, terms: Terms) -> Quarantine:
    """A second one for the same test and pool renews the first, and accepts its latest failures."""
    failures = Failure.objects.filter(series__test=test, series__pool=pool, aftermath=False)
    signatures = failures.order_by("-attempt").values_list("diagnosis__group__signature", flat=True)
    flakes = SeriesHealth.objects.filter(series__test=test, series__pool=pool)
    known = {*signatures[:_RECENT_FAILURES], *(each for row in flakes for each in row.signatures)}
    return _put(test, pool, terms, sorted(known))


def lift(held: Quarantine, actor: str) -> None:
    if Quarantine.objects.filter(pk=held.pk, lifted_at=None).update(lifted_at=timezone.now()):
        audit.record(actor, "lifted a quarantine", str(held), held.project_id)


def in_force(job: Job) -> list[int]:
    """Experiments are there to see failures, so none holds in them."""
    keys = {"project": job.run.project_id, "pool": job.pool_id, "now": timezone.now()}
    return [] if job.run.purpose else [pk for (pk,) in sql.rows(_IN_FORCE, **keys)]


def excuse(attempt: Attempt, causes: Sequence[Cause]) -> set[str]:
    """The failed tests that do not count. One that never failed before is held to this way."""
    held = Quarantine.objects.filter(pk__in=attempt.quarantines).select_related("test")
    by_name = {each.test.name: each for each in held}
    excused = set()
    for cause in causes:
        for name in by_name.keys() & cause.tests:
            each = by_name[name]
            if not each.signatures:
                each.signatures = [cause.analysis.signature]
                each.save(update_fields=["signatures"])
            if cause.analysis.signature in each.signatures:
                excused.add(name)
            else:
                attempt.notes.append(storable(f"{name} is quarantined, but failed in a new way."))
    return excused


def apply_rule(attempt: Attempt) -> None:
    """Once for each test and pool: after a lift or an expiry, it is for people to decide."""
    job, project = attempt.job, attempt.job.run.project
    if not project.auto_quarantine:
        return
    flaky = SeriesHealth.objects.filter(
        project=project,
        state=State.FLAKY,
        series__pool=job.pool_id,
        flakes__gte=_FLAKES_FOR_THE_RULE,
    )
    once_held = project.quarantines.filter(pool=job.pool_id).values("test")
    for each in flaky.exclude(series__test__in=once_held).select_related(
        "series__test", "series__pool"
    ):
        terms = Terms.checked(audit.AUTOMATIC, job.run.requested_by, each.reason, DEFAULT_DAYS)
        _put(each.series.test, each.series.pool, terms, each.signatures)


def _put(test: Test, pool: Pool, terms: Terms, signatures: list[str]) -> Quarantine:
    fields = {"project": test.project, "automatic": terms.actor == audit.AUTOMATIC, **terms.fields}
    held, _ = Quarantine.objects.update_or_create(
        test=test, pool=pool, lifted_at=None, defaults={"signatures": signatures, **fields}
    )
    audit.record(terms.actor, "quarantined", f"{held}: {held.reason}", test.project_id)
    return held
