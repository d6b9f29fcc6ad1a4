"""Pins, schedules and the audit trail."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from dashboard.identity import actor_of, find_in_project, find_pool, find_project
from dashboard.pages.forms import errors_as_messages, number_in, page_of, posted_terms
from dashboard.pages.projects import project_context
from orchestrator.models import Pin, Pool, Schedule, ScheduleKind, Scope
from orchestrator.queries import upkeep
from orchestrator.services import pins, schedules


def standing_orders(request: HttpRequest, slug: str) -> HttpResponse:
    project = find_project(request, slug)
    context = project_context(request, project) | {
        "pins": upkeep.pins_of(project),
        "schedules": project.schedules.all(),
        "pools": Pool.objects.order_by("name"),
        "kinds": ScheduleKind.choices,
        "days": pins.DEFAULT_DAYS,
    }
    return render(request, "pins.html", context)


@require_POST
def add_pin(request: HttpRequest, slug: str) -> HttpResponse:
    project, posted = find_project(request, slug), request.POST
    actor_of(request).require(Scope.RUN, project, to="pin a package")
    pool = find_pool(request, posted.get("pool", ""))
    with errors_as_messages(request):
        package, version = posted.get("package", ""), posted.get("version", "")
        held = pins.pin(project, pool, package, version, posted_terms(request))
        messages.success(request, f"Pinned {held}, from the next attempt on.")
    run_id = number_in(posted, "run")
    return redirect("run", run_id) if run_id else redirect("pins", slug)


@require_POST
def change_pin(request: HttpRequest, pin_id: int) -> HttpResponse:
    held = find_in_project(request, Pin, pin_id, to="lift or try a pin")
    with errors_as_messages(request):
        if "try" in request.POST:
            return redirect("run", pins.start_trial(held, actor_of(request).name).pk)
        pins.lift(held, actor_of(request).name)
        messages.success(request, f"Lifted the pin {held}.")
    return redirect("pins", held.project.slug)


@require_POST
def add_schedule(request: HttpRequest, slug: str) -> HttpResponse:
    actor, project, posted = actor_of(request), find_project(request, slug), request.POST
    actor.require(Scope.RUN, project, to="schedule runs")
    kind = ScheduleKind.IGNORED if posted.get("kind") == "ignored" else ScheduleKind.PIPELINE
    with errors_as_messages(request):
        schedules.add_schedule(
            project, kind, posted.get("cron", ""), posted.get("ref", ""), actor.name
        )
    return redirect("pins", slug)


@require_POST
def remove_schedule(request: HttpRequest, schedule_id: int) -> HttpResponse:
    found = find_in_project(request, Schedule, schedule_id, to="remove a schedule")
    schedules.remove_schedule(found, actor_of(request).name)
    return redirect("pins", found.project.slug)


def audit(request: HttpRequest) -> HttpResponse:
    actor_of(request).require(Scope.READ, to="see the audit trail")
    return render(request, "audit.html", {"page": page_of(request, upkeep.audit_trail(None), 100)})
