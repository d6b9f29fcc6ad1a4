"""Runs placement, writes its leases and tells the nodes."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction

from orchestrator.celery import publisher
from orchestrator.domain.lifecycle import State
from orchestrator.domain.placement import Grant, Request, place
from orchestrator.models import Attempt, HeldCard, Lease, Node
from orchestrator.queries.lab import node_states, recent_card_seconds
from orchestrator.services.database import Lock, database_now, lock_until_commit
from workers.protocol.messages import RUN_TASK

_RESEND_AFTER = timedelta(seconds=2)


def schedule() -> None:
    """Call it after committing whatever changed the queue or the nodes."""
    with transaction.atomic():
        lock_until_commit(Lock.PLACEMENT)
        queue, reasons = _queue()
        if not queue:
            return
        now = database_now()
        competing = len({request.project for request in queue}) > 1
        use = recent_card_seconds(now) if competing else None
        plan = place(queue, node_states(now), now.timestamp(), use)
        told = {grant.request: "Waiting for its node to start it." for grant in plan.grants}
        news = {pk: why for pk, why in (plan.waiting | told).items() if why != reasons[pk]}
        # An attempt that is being cancelled right now is left to the next pass.
        still_queued = Attempt.objects.filter(pk__in=news.keys() | told, state=State.QUEUED)
        ours = set(
            still_queued.select_for_update(no_key=True, skip_locked=True).values_list(
                "pk", flat=True
            )
        )
        _write_reasons({pk: why for pk, why in news.items() if pk in ours})
        leases = _write_leases([grant for grant in plan.grants if grant.request in ours], now)
    _dispatch(leases)


def resend_unconfirmed() -> None:
    now = database_now()
    late = list(Lease.objects.filter(boot_id="", sent_at__lt=now - _RESEND_AFTER))
    Lease.objects.filter(pk__in=[lease.pk for lease in late]).update(sent_at=now)
    _dispatch(late)


def lease_end(now: datetime) -> datetime:
    return now + timedelta(seconds=settings.LEASE_SECONDS)


def _queue() -> tuple[list[Request], dict[int, str]]:
    rows = Attempt.objects.filter(
        outcome=None, state=State.QUEUED, ready_at__isnull=False, lease=None
    ).values_list(
        "pk",
        "waiting_reason",
        "ready_at",
        "avoid_nodes",
        "job__run__project_id",
        "job__pool__name",
        "job__labels",
        "job__cards",
        "job__priority",
        "job__needs_image",
    )
    queue, reasons = [], {}
    for pk, reason, ready_at, avoid, project, pool, labels, cards, priority, needs_image in rows:
        assert ready_at is not None
        reasons[pk] = reason
        queue.append(
            Request(
                id=pk,
                project=project,
                pool=pool,
                labels=frozenset(labels),
                cards=cards,
                priority=priority,
                queued_at=ready_at.timestamp(),
                needs_image=needs_image,
                avoid_nodes=frozenset(avoid),
            )
        )
    return queue, reasons


def _write_reasons(reasons: dict[int, str]) -> None:
    alike = defaultdict(list)
    for attempt, reason in reasons.items():
        alike[reason].append(attempt)
    for reason, attempts in alike.items():
        Attempt.objects.filter(pk__in=attempts).update(waiting_reason=reason)


def _write_leases(grants: list[Grant], now: datetime) -> list[Lease]:
    leases = Lease.objects.bulk_create(
        Lease(
            attempt_id=grant.request,
            node_id=grant.node,
            cards=list(grant.cards),
            slot=grant.slot,
            granted_at=now,
            sent_at=now,
            expires_at=lease_end(now),
        )
        for grant in grants
    )
    HeldCard.objects.bulk_create(
        HeldCard(lease=lease, node_id=lease.node_id, index=index)
        for lease in leases
        for index in lease.cards
    )
    return leases


def _dispatch(leases: Iterable[Lease]) -> None:
    nodes = Node.objects.select_related("pool").in_bulk({lease.node_id for lease in leases})
    for lease in leases:
        publisher.send(RUN_TASK, lease.attempt_id, queue=nodes[lease.node_id].queue)
