from datetime import datetime

from django.db.models import QuerySet
from django.http import HttpRequest
from ninja import Field, Router, Schema, Status
from ninja.pagination import paginate

from dashboard.api.paging import Paged
from dashboard.api.schemas import Body, RunOut, Terms, loaded
from dashboard.identity import actor_of, find_in_project, find_pool, find_project
from orchestrator.models import AuditEntry, Pin, Run, Schedule, ScheduleKind, Scope
from orchestrator.queries import upkeep
from orchestrator.services import pins, schedules

router = Router(tags=["pins, schedules and audit"])


class PinIn(Terms):
    pool: str
    package: str
    version: str


class PinOut(Schema):
    id: int
    pool: str = Field(alias="pool.name")
    package: str
    version: str
    owner: str
    reason: str
    expires_at: datetime
    expired: bool = Field(alias="is_expired")
    can_go: bool = Field(description="Its latest unpinned run passed, with another version.")
    trial_id: int | None
    trial_summary: str


class ScheduleIn(Body):
    cron: str = Field(description="Five fields, in the server's time zone.")
    kind: ScheduleKind = ScheduleKind.PIPELINE
    ref: str = Field("", description="Empty means the default branch.")


class ScheduleOut(Schema):
    id: int
    cron: str
    kind: ScheduleKind
    ref: str
    next_at: datetime
    last_run_id: int | None
    last_error: str


class AuditOut(Schema):
    at: datetime
    actor: str
    action: str
    text: str
    project: str | None = Field(None, alias="project.slug")


@router.get("/projects/{slug}/pins", response=list[PinOut])
@paginate(Paged)
def list_pins(request: HttpRequest, slug: str) -> QuerySet[Pin]:
    return upkeep.pins_of(find_project(request, slug))


@router.post("/projects/{slug}/pins", response={201: PinOut})
def add_pin(request: HttpRequest, slug: str, body: PinIn) -> Status[Pin]:
    """It holds from the next attempt on."""
    actor, project = actor_of(request), find_project(request, slug)
    actor.require(Scope.RUN, project, to="pin a package")
    pool, terms = find_pool(request, body.pool), body.checked(actor.name, pins.DEFAULT_DAYS)
    return Status(201, pins.pin(project, pool, body.package, body.version, terms))


@router.delete("/pins/{int:pin_id}", response={204: None})
def lift_pin(request: HttpRequest, pin_id: int) -> Status[None]:
    pins.lift(find_in_project(request, Pin, pin_id, to="lift a pin"), actor_of(request).name)
    return Status(204, None)


@router.post("/pins/{int:pin_id}/try", response={201: RunOut})
def try_without_pin(request: HttpRequest, pin_id: int) -> Status[Run]:
    """Starts the daily unpinned run now."""
    held = find_in_project(request, Pin, pin_id, to="try without a pin")
    return Status(201, loaded(pins.start_trial(held, actor_of(request).name)))


@router.get("/projects/{slug}/schedules", response=list[ScheduleOut])
@paginate(Paged)
def list_schedules(request: HttpRequest, slug: str) -> QuerySet[Schedule]:
    return find_project(request, slug).schedules.all()


@router.post("/projects/{slug}/schedules", response={201: ScheduleOut})
def add_schedule(request: HttpRequest, slug: str, body: ScheduleIn) -> Status[Schedule]:
    actor, project = actor_of(request), find_project(request, slug)
    actor.require(Scope.RUN, project, to="schedule runs")
    return Status(201, schedules.add_schedule(project, body.kind, body.cron, body.ref, actor.name))


@router.delete("/schedules/{int:schedule_id}", response={204: None})
def remove_schedule(request: HttpRequest, schedule_id: int) -> Status[None]:
    found = find_in_project(request, Schedule, schedule_id, to="remove a schedule")
    schedules.remove_schedule(found, actor_of(request).name)
    return Status(204, None)


@router.get("/audit", response=list[AuditOut])
@paginate(Paged)
def list_audit(request: HttpRequest, project: str = "") -> QuerySet[AuditEntry]:
    """Who re-ran, cancelled, skipped, pinned, quarantined or drained what. Newest first."""
    found = find_project(request, project) if project else None
    actor_of(request).require(Scope.READ, found, to="see the audit trail")
    return upkeep.audit_trail(found)
