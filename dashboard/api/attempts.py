from pathlib import PurePosixPath
from typing import Literal

from django.db.models import QuerySet
from django.http import FileResponse, HttpRequest, HttpResponseBase
from ninja import Field, Router, Schema
from ninja.pagination import paginate

from dashboard.api.log_response import log_response
from dashboard.api.paging import Paged
from dashboard.api.schemas import AttemptOut
from dashboard.identity import find, find_attempt
from orchestrator.domain.results import TestOutcome
from orchestrator.models import Attempt, AttemptFile, Result
from orchestrator.queries.results import results_of
from orchestrator.storage.attempt_files import file_path

router = Router(tags=["attempts"])


class ResultOut(Schema):
    test: str = Field(alias="name")
    outcome: Literal["passed", "failed", "error", "skipped"]
    flaky: bool
    tries: int
    duration: float
    message: str | None
    detail: str | None

    @staticmethod
    def resolve_outcome(result: Result) -> str:
        return TestOutcome(result.outcome).name.lower()


class FileOut(Schema):
    id: int
    kind: str
    name: str
    size: int


@router.get("/attempts/{int:attempt_id}", response=AttemptOut)
def get_attempt(request: HttpRequest, attempt_id: int) -> Attempt:
    return find_attempt(request, attempt_id)


@router.get(
    "/attempts/{int:attempt_id}/log",
    openapi_extra={"responses": {200: {"content": {"text/plain": {}}}}},
)
def get_log(request: HttpRequest, attempt_id: int, download: bool = False) -> HttpResponseBase:
    """The bytes that the job printed, also while it runs.

    Takes `Range: bytes=...`. The header `Testyard-Log-Complete` is `true` once it cannot grow.
    """
    return log_response(request, find_attempt(request, attempt_id), download=download)


@router.get("/attempts/{int:attempt_id}/tests", response=list[ResultOut])
@paginate(Paged)
def list_results(
    request: HttpRequest,
    attempt_id: int,
    outcome: Literal["red", "failed", "error", "flaky", "passed", "skipped"] | None = None,
    search: str = "",
    order: Literal["worst", "name", "slowest"] = "worst",
) -> QuerySet[Result]:
    """`red` is `failed` and `error` together."""
    return results_of(find_attempt(request, attempt_id), outcome or "", search, order)


@router.get("/attempts/{int:attempt_id}/files", response=list[FileOut])
@paginate(Paged)
def list_files(request: HttpRequest, attempt_id: int) -> QuerySet[AttemptFile]:
    """Reports and side logs, as the job wrote them."""
    return find_attempt(request, attempt_id).files.all()


@router.get(
    "/attempts/{int:attempt_id}/files/{int:file_id}",
    openapi_extra={"responses": {200: {"content": {"application/octet-stream": {}}}}},
)
def get_file(request: HttpRequest, attempt_id: int, file_id: int) -> FileResponse:
    files = find_attempt(request, attempt_id).files.all()
    file = find(request, files, f"file {file_id}", pk=file_id)
    name = "".join(filter(str.isprintable, PurePosixPath(file.name).name))
    # Always a download: a job's HTML or XML must not run as one of this site's pages.
    return FileResponse(
        file_path(attempt_id, file.key).open("rb"),
        as_attachment=True,
        filename=name or "file",
        content_type="application/octet-stream",
    )
