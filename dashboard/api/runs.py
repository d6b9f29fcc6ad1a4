from datetime import datetime
from typing import Annotated, Any

from django.db.models import QuerySet
from django.http import HttpRequest
from ninja import Field, Header, Router, Schema, Status
from ninja.pagination import paginate

from dashboard.api.paging import Paged
from dashboard.api.schemas import Body, RunOut, loaded
from dashboard.identity import actor_of, find_project, find_run
from orchestrator.domain.lifecycle import Outcome, State
from orchestrator.domain.rerun import RerunScope
from orchestrator.errors import InvalidError
from orchestrator.models import Event, Run, Scope
from orchestrator.queries.runs import visible_runs, with_jobs
from orchestrator.services import cancellation, reruns
from orchestrator.services.planning import RunRequest
from orchestrator.services.submission import submit_run

router = Router(tags=["runs"])

_LONGEST_KEY = 255
JobNames = Annotated[list[str], Field(description="Each is `job`, `job@pool` or `@pool`.")]


class RunIn(Body):
    project: str
    ref: str = Field("", description="A branch, tag or commit. Empty means the default branch.")
    base: str | None = Field(None, description="A ref; it makes the run a proposed change.")
    merge: bool = Field(False, description="Test `ref` merged into `base`. A conflict is a 422.")
    jobs: dict[str, Any] | None = Field(None, description="Replaces the file's jobs. Admins only.")
    priority: int = Field(0, ge=-100, le=100, description="Added to each job's own.")


class RerunIn(Body):
    scope: RerunScope | None = Field(
        default=None, description="By default `all` if jobs are named, and else `all-failed`."
    )
    jobs: JobNames | None = None


class RerunOut(RunOut):
    notes: list[str] = Field(description="Where a whole job has to run, or is unlikely to pass.")
    unlikely_to_help: bool

    @staticmethod
    def resolve_notes(run: Run, context: dict[str, Any]) -> Any:
        return context["request"].META["testyard.rerun"].notes

    @staticmethod
    def resolve_unlikely_to_help(run: Run, context: dict[str, Any]) -> Any:
        return context["request"].META["testyard.rerun"].unlikely_to_help


class CancelIn(Body):
    jobs: JobNames | None = None


class EventOut(Schema):
    at: datetime
    kind: str
    text: str
    actor: str
    attempt_id: int | None


@router.post("/runs", response={201: RunOut, 200: RunOut})
def start_run(
    request: HttpRequest,
    body: RunIn,
    key: str = Header("", alias="Idempotency-Key"),  # type: ignore[type-arg]
) -> Status[Run]:
    """A repeated `Idempotency-Key` gives the first request's run, with 200."""
    actor, project = actor_of(request), find_project(request, body.project)
    actor.require(Scope.RUN, project, to="start a run")
    if body.jobs is not None:
        actor.require(Scope.ADMIN, project, to="send inline jobs")
    if len(key) > _LONGEST_KEY:
        raise InvalidError(f"An Idempotency-Key takes up to {_LONGEST_KEY} characters.")
    wanted = RunRequest(body.ref, body.base or "", body.jobs, body.priority, body.merge)
    run, is_new = submit_run(project, wanted, actor.name, key)
    return Status(201 if is_new else 200, loaded(run))


@router.get("/runs", response=list[RunOut])
@paginate(Paged)
def list_runs(
    request: HttpRequest,
    project: str = "",
    ref: str = "",
    commit: str = "",
    state: State | None = None,
    outcome: Outcome | None = None,
    experiments: bool = False,
) -> QuerySet[Run]:
    """Newest first. `commit` may be shortened. `experiments` lists those instead."""
    filters = {
        "project": project and find_project(request, project),
        "ref": ref,
        "commit__startswith": commit,
        "state": state,
        "outcome": outcome,
    }
    runs = visible_runs(actor_of(request))
    runs = runs.exclude(purpose="") if experiments else runs.filter(purpose="")
    return with_jobs(runs.filter(**{name: value for name, value in filters.items() if value}))


@router.get("/runs/{int:run_id}", response=RunOut)
def get_run(request: HttpRequest, run_id: int) -> Run:
    return loaded(find_run(request, run_id))


@router.post("/runs/{int:run_id}/rerun", response=RerunOut)
def rerun(request: HttpRequest, run_id: int, body: RerunIn = RerunIn()) -> Run:  # noqa: B008
    """Adds attempts beside the old ones. 409 says why there is nothing to re-run."""
    actor, run = actor_of(request), find_run(request, run_id)
    actor.require(Scope.RUN, run.project, to="re-run jobs")
    scope = body.scope or (RerunScope.ALL if body.jobs else RerunScope.ALL_FAILED)
    request.META["testyard.rerun"] = reruns.rerun(run, scope, actor.name, body.jobs or [])
    return loaded(run)


@router.post("/runs/{int:run_id}/cancel", response=RunOut)
def cancel(request: HttpRequest, run_id: int, body: CancelIn = CancelIn()) -> Run:  # noqa: B008
    """Jobs that have finished keep their outcomes."""
    actor, run = actor_of(request), find_run(request, run_id)
    actor.require(Scope.RUN, run.project, to="cancel jobs")
    cancellation.cancel_run(run, actor.name, body.jobs or [])
    return loaded(run)


@router.get("/runs/{int:run_id}/events", response=list[EventOut])
@paginate(Paged)
def list_events(request: HttpRequest, run_id: int) -> QuerySet[Event]:
    return find_run(request, run_id).events.all()
