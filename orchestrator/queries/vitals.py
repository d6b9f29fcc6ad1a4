"""The figures that say how the lab is doing. None reads more than the queue or the last hour."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Count, Min, Q, QuerySet

from orchestrator.domain.lifecycle import State
from orchestrator.models import Attempt, Card, HeldCard, Node, Notice
from orchestrator.queries.lab import node_status
from orchestrator.storage.disk import free_and_total

Labels = tuple[str, ...]


@dataclass(frozen=True)
class Vital:
    name: str
    meaning: str
    labels: Labels
    values: dict[Labels, float]


def vitals(now: datetime) -> list[Vital]:
    return [*_work(now), *_lab(now), *_server(now)]


def oldest_unread_seconds(now: datetime) -> float:
    unread = Attempt.objects.filter(outcome=None, state=State.PROCESSING)
    return _age(_first_end(unread), now)


def oldest_unsealed_seconds(now: datetime) -> float:
    unsealed = Attempt.objects.filter(log_sealed=False, ended_at__isnull=False)
    return _age(_first_end(unsealed), now)


def _first_end(attempts: QuerySet[Attempt]) -> datetime | None:
    # Asked for the minimum alone, PostgreSQL would walk all attempts in the order of their ends.
    since: datetime | None = attempts.aggregate(Count("pk"), since=Min("ended_at"))["since"]
    return since


def _work(now: datetime) -> list[Vital]:
    unfinished = Attempt.objects.filter(outcome=None).order_by()
    rows = unfinished.values_list("job__pool__name", "state").annotate(Count("pk"), Min("ready_at"))
    lately = Attempt.objects.filter(ended_at__gt=now - timedelta(hours=1)).exclude(outcome=None)
    ended = lately.order_by().values_list("job__pool__name", "outcome").annotate(Count("pk"))
    return [
        Vital(
            "attempts",
            "Unfinished attempts.",
            ("pool", "state"),
            {(pool or "", state): count for pool, state, count, _ in rows},
        ),
        Vital(
            "queue_wait_seconds",
            "How long the oldest ready attempt has waited.",
            ("pool",),
            {(pool or "",): _age(at, now) for pool, state, _, at in rows if state == State.QUEUED},
        ),
        Vital(
            "attempts_last_hour",
            "Attempts that ended within the last hour.",
            ("pool", "outcome"),
            {(pool or "", str(outcome)): count for pool, outcome, count in ended},
        ),
    ]


def _lab(now: datetime) -> list[Vital]:
    nodes = Node.objects.filter(retired=False).select_related("pool")
    statuses = Counter((node.pool.name, node_status(node, now)) for node in nodes)
    unusable = Count("pk", filter=~Q(problem="", drain_reason=""))
    in_service = Card.objects.filter(node__retired=False).order_by()
    cards = in_service.values_list("node__pool__name").annotate(all=Count("pk"), bad=unusable)
    held = dict(HeldCard.objects.order_by().values_list("node__pool__name").annotate(Count("pk")))
    by_status = {
        (pool, status): statuses[pool, status]
        for pool, _ in statuses
        for status in ("online", "offline", "drained", "unhealthy")
    }
    by_pool = {
        ("cards", "Cards of nodes in service."): {pool: count for pool, count, _ in cards},
        ("cards_unusable", "Faulty or drained cards."): {pool: bad for pool, _, bad in cards},
        ("cards_leased", "Cards that jobs hold."): {pool: held.get(pool, 0) for pool, *_ in cards},
    }
    return [
        Vital("nodes", "Nodes in service.", ("pool", "status"), dict(by_status.items())),
        *(
            Vital(name, meaning, ("pool",), {(pool,): count for pool, count in counts.items()})
            for (name, meaning), counts in by_pool.items()
        ),
    ]


def _server(now: datetime) -> list[Vital]:
    waiting = Notice.objects.filter(next_try_at__isnull=False).count()
    figures = {
        ("processing_lag_seconds", "Age of the oldest unread report."): oldest_unread_seconds(now),
        ("sweep_lag_seconds", "Age of the oldest uncompressed log."): oldest_unsealed_seconds(now),
        ("notices_waiting", "Notices that are not sent yet."): waiting,
        ("data_free_bytes", "Room on the data folder's disk."): free_and_total()[0],
    }
    return [Vital(name, meaning, (), {(): value}) for (name, meaning), value in figures.items()]


def _age(since: datetime | None, now: datetime) -> float:
    return max((now - since).total_seconds(), 0) if since else 0
