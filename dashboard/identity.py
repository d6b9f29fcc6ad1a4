"""Who sent a request, and finding what they asked for among what they may see."""

from typing import Any, TypeVar

from django.db.models import Model, QuerySet
from django.http import HttpRequest

from orchestrator.access import Actor
from orchestrator.errors import NotFoundError, UnauthorizedError
from orchestrator.models import Attempt, Project, Run, User
from orchestrator.queries.runs import visible_attempts, visible_runs
from orchestrator.services import accounts

Row = TypeVar("Row", bound=Model)


def bearer_token(request: HttpRequest) -> str | None:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def actor_of(request: HttpRequest) -> Actor:
    if "testyard.actor" not in request.META:
        request.META["testyard.actor"] = _identify(request)
    actor: Actor = request.META["testyard.actor"]
    return actor


def _identify(request: HttpRequest) -> Actor:
    text = bearer_token(request)
    if text is None:
        return Actor.of_user(request.user) if isinstance(request.user, User) else Actor()
    if token := accounts.authenticate(text):
        return Actor.of_token(token)
    raise UnauthorizedError("The token is unknown, expired or revoked.")


def find(request: HttpRequest, rows: QuerySet[Row], what: str, **lookup: Any) -> Row:
    """What is hidden and what does not exist get the same answer."""
    if row := rows.filter(**lookup).first():
        return row
    if actor_of(request).user is None:
        raise UnauthorizedError(f"Log in, or send a token, to see {what}.")
    raise NotFoundError(f"There is no {what}.")


def find_project(request: HttpRequest, slug: str) -> Project:
    return find(request, actor_of(request).projects(), f"project '{slug}'", slug=slug)


def find_run(request: HttpRequest, run_id: int) -> Run:
    return find(request, visible_runs(actor_of(request)), f"run {run_id}", pk=run_id)


def find_attempt(request: HttpRequest, attempt_id: int) -> Attempt:
    attempts = visible_attempts(actor_of(request))
    return find(request, attempts, f"attempt {attempt_id}", pk=attempt_id)


def logged_in_user(request: HttpRequest) -> User:
    """For pages that make credentials, where a token must not stand in for its owner."""
    if not isinstance(request.user, User):
        raise UnauthorizedError("Log in first.")
    return request.user
