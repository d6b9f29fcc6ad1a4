"""From a granted lease to the end of the job that holds it."""

from collections.abc import Collection
from typing import Any

from django.utils import timezone

from orchestrator.celery import CONCLUDE_TASK, publisher
from orchestrator.domain.judgement import LOST
from orchestrator.domain.lifecycle import State
from orchestrator.domain.selection import tolerating
from orchestrator.domain.text import storable
from orchestrator.errors import ConflictError, NotFoundError, StaleError
from orchestrator.models import Attempt, Job, Lease, Node, Quarantine
from orchestrator.services import conclusion, lifecycle, pins, pulse, quarantine, scheduling, usage
from orchestrator.services.database import database_now
from orchestrator.services.projects import secret_values
from orchestrator.storage import log_cap
from orchestrator.storage.attempt_files import attempt_folder
from workers.protocol.messages import PORTS_PER_LEASE, Assignment, Ending, Finish, Source


def attempt_on(node: Node, attempt_id: int) -> Attempt:
    """A node reaches only the attempts that it runs or ran."""
    attempt = node.attempts.select_related("job").defer("selection").filter(pk=attempt_id).first()
    if attempt is None:
        raise NotFoundError(f"{node} has no attempt {attempt_id}.")
    return attempt


def running_on(node: Node, attempt_id: int) -> Attempt:
    attempt = attempt_on(node, attempt_id)
    if attempt.state != State.RUNNING:
        raise StaleError(f"The lease of attempt {attempt_id} is over.")
    return attempt


def confirm(node: Node, attempt_id: int, boot_id: str) -> Assignment:
    """The one step that lets a job start. Only a repeat by the same agent passes it again."""
    run_id = node.leases.filter(pk=attempt_id).values_list("attempt__job__run", flat=True).first()
    if run_id is None:
        attempt_on(node, attempt_id)
        raise StaleError(f"The lease of attempt {attempt_id} is over.")
    with lifecycle.locked_run(run_id) as run:
        leases = node.leases.select_for_update(of=["self"]).select_related("attempt__job")
        lease = leases.filter(pk=attempt_id, boot_id__in=["", boot_id]).first()
        if lease is None or boot_id != node.boot_id:
            raise StaleError(f"Attempt {attempt_id} is not this agent's to start.")
        attempt = lease.attempt
        attempt.job.run = run
        if not lease.boot_id:
            _start(lease, node)
            lifecycle.advance(run)
    spec = attempt.job.spec
    try:
        secrets = secret_values(run.project, spec.secrets)
    except ConflictError as error:
        finish(node, attempt_id, Finish(ending=Ending.REFUSED, detail=str(error), log_size=0))
        raise StaleError(str(error)) from error
    return Assignment(
        attempt_id=attempt.pk,
        attempt_number=attempt.number,
        run_id=run.pk,
        project=run.project.slug,
        ref=run.ref,
        commit=run.commit,
        pool=node.pool.name,
        job=spec,
        cards=lease.cards,
        port=attempt.port or 0,
        sources=sources_of(attempt),
        secrets=secrets,
        selection=_selection(attempt),
        pins=attempt.pins,
    )


def _selection(attempt: Attempt) -> dict[str, Any] | None:
    selection: dict[str, Any] | None = attempt.selection
    if not attempt.quarantines:
        return selection
    held = Quarantine.objects.filter(pk__in=attempt.quarantines)
    return tolerating(selection, list(held.values_list("test__name", flat=True)))


def sources_of(attempt: Attempt) -> list[Source]:
    spec = attempt.job.spec
    sources = attempt.job.run.sources if spec.checkout else []
    return [Source(**each) for each in (sources if spec.submodules else sources[:1])]


def _start(lease: Lease, node: Node) -> None:
    lease.boot_id, lease.expires_at = node.boot_id, scheduling.lease_end(database_now())
    lease.save(update_fields=["boot_id", "expires_at"])
    job = lease.attempt.job
    if job.pool_id is None:
        job.pool = node.pool
        Job.objects.filter(pk=job.pk).update(pool=node.pool)
    lifecycle.transition(
        lease.attempt,
        State.RUNNING,
        text=f"on {node}",
        node=node,
        cards=lease.cards,
        port=node.port_base + lease.slot * PORTS_PER_LEASE,
        driver_version=node.driver_version,
        pins=pins.versions_for(job),
        quarantines=list(quarantine.in_force(job).values_list("pk", flat=True)),
        started_at=timezone.now(),
    )


def finish(node: Node, attempt_id: int, report: Finish) -> None:
    """Frees the cards at once; the reports are read afterwards. A repeat does nothing."""
    attempt = attempt_on(node, attempt_id)
    if attempt.ending == LOST:
        raise StaleError(f"The lease of attempt {attempt_id} ran out.")
    missing = report.log_size - log_cap.join_tail(attempt_folder(attempt_id))
    gap = [f"The last {missing:,} bytes of the log never arrived."] if missing > 0 else []
    _end(
        attempt,
        ending=report.ending,
        exit_code=report.exit_code,
        summary=storable(report.detail),
        problems=[storable(problem) for problem in report.report_problems[:100]],
        notes=[*attempt.notes, *gap],
        image=report.image,
    )


def lose(lease: Lease, why: str) -> None:
    if lease.boot_id:
        attempt = Attempt.objects.select_related("job").get(pk=lease.pk)
        _end(attempt, ending=LOST, summary=why)
    else:
        # The job never started, so it simply waits for a node again.
        Lease.objects.filter(pk=lease.pk, boot_id="").delete()


def lost_among(node: Node, attempt_ids: Collection[int]) -> list[int]:
    """Of attempts that an agent holds without a lease, those that it must abandon."""
    reported = node.attempts.filter(pk__in=attempt_ids).exclude(ending=LOST)
    return sorted(set(attempt_ids) - set(reported.values_list("pk", flat=True)))


def expire_leases() -> None:
    now = database_now()
    if pulse.is_steady(now):
        for lease in Lease.objects.filter(expires_at__lt=now).select_related("node"):
            lose(lease, f"{lease.node} stopped answering while the job was running.")


def _end(attempt: Attempt, **changes: object) -> None:
    with lifecycle.locked_run(attempt.job.run_id) as run:
        if not lifecycle.transition(
            attempt, State.PROCESSING, text="", actor="", ended_at=timezone.now(), **changes
        ):
            return
        lifecycle.advance(run)
        usage.record(attempt, run.project_id)
    scheduling.schedule()
    if attempt.ending != LOST and attempt.files.exists():
        publisher.send(CONCLUDE_TASK, attempt.pk)
    else:
        conclusion.conclude(attempt.pk)
