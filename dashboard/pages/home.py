from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from dashboard.identity import actor_of
from dashboard.pages.forms import page_of
from orchestrator.errors import UnauthorizedError
from orchestrator.models import Scope
from orchestrator.queries import overview, upkeep
from orchestrator.queries.lab import lab_nodes, node_status
from orchestrator.queries.runs import visible_runs
from orchestrator.storage.tour import read_tour

_MOST_OF_A_KIND = 5


def home(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    health = overview.project_health(actor.projects())
    if actor.user is None and not health:
        raise UnauthorizedError
    red = [(each.project, each.red_run) for each in health if each.red_run]
    red_jobs = overview.red_jobs([run for _, run in red])
    now = timezone.now()
    nodes = [(n, node_status(n, now)) for n in lab_nodes()] if actor.may(Scope.READ) else []
    ailing = [
        (node, status, [card for card in node.cards.all() if card.problem])
        for node, status in nodes
        if status != "online" or any(card.problem for card in node.cards.all())
    ]
    context = {
        "health": health,
        "tour": read_tour(),
        "red_branches": [(project, run, red_jobs[run.pk]) for project, run in red],
        "has_nodes": bool(nodes),
        "ailing_nodes": ailing[:_MOST_OF_A_KIND],
        "more_ailing_nodes": len(ailing[_MOST_OF_A_KIND:]),
        "long_waits": overview.long_waits(actor.projects())[:_MOST_OF_A_KIND],
        "pins": upkeep.pins_to_review(actor.projects())[:_MOST_OF_A_KIND],
        "quarantines": upkeep.expired_quarantines(actor.projects())[:_MOST_OF_A_KIND],
        "page": page_of(request, visible_runs(actor).filter(purpose=""), 15),
        "is_admin": actor.may(Scope.ADMIN),
    }
    return render(request, "home.html", context)
