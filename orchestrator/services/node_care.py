"""Takes a node or a card out of service when failures keep following it."""

from collections import defaultdict
from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from orchestrator.domain.lifecycle import Outcome
from orchestrator.domain.verdicts import Verdict
from orchestrator.errors import ConflictError
from orchestrator.models import Attempt, Finding, Node
from orchestrator.queries.lab import node_status
from orchestrator.services import audit, leases, nodes, reruns
from orchestrator.services.database import Lock, lock_until_commit

_TIMES = 3
_WITHIN = timedelta(days=1)


def drain_sick_nodes() -> None:
    blamed = Finding.objects.filter(
        verdict=Verdict.NODE,
        diagnosis__attempt__ended_at__gt=timezone.now() - _WITHIN,
        # A node that was only away is no worse for it when it is back.
        diagnosis__attempt__outcome__in=[Outcome.FAILED, Outcome.TIMED_OUT],
        diagnosis__attempt__node__drain_reason="",
        diagnosis__attempt__node__retired=False,
    )
    places: dict[tuple[int, int | None], set[int]] = defaultdict(set)
    for node, card, attempt, ended, trusted in blamed.values_list(
        "diagnosis__attempt__node",
        "card",
        "diagnosis__attempt",
        "diagnosis__attempt__ended_at",
        "diagnosis__attempt__node__trusted_since",
    ):
        if ended and ended > trusted:
            places[node, card].add(attempt)
    for (node, card), attempts in places.items():
        if len(attempts) >= _TIMES:
            _drain(Node.objects.get(pk=node), card, attempts)


def _drain(node: Node, card: int | None, attempts: set[int]) -> None:
    why = f"{len(attempts)} jobs within a day failed here in ways that pass elsewhere"
    with transaction.atomic():
        lock_until_commit(Lock.PLACEMENT)
        others = Node.objects.filter(pool=node.pool_id, retired=False).exclude(pk=node.pk)
        if not any(node_status(each, timezone.now()) == "online" for each in others):
            return
        nodes.mark_drained(node, card, why, audit.AUTOMATIC)
    for lease in node.leases.all():
        if card is None or card in lease.cards:
            leases.lose(lease, f"{node} was drained: {why}.")
    for attempt in Attempt.objects.filter(pk__in=attempts).select_related("job__run"):
        # Someone may have re-run it already.
        with suppress(ConflictError):
            reruns.requeue(attempt)
