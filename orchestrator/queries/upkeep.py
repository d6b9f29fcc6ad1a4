"""Pins, and the audit trail."""

from django.db.models import Q, QuerySet, Sum
from django.utils import timezone

from orchestrator.models import AuditEntry, Pin, Project, Quarantine, UsageHour


def pins_of(project: Project) -> QuerySet[Pin]:
    return project.pins.filter(lifted_at=None).select_related("pool").order_by("expires_at", "pk")


def pins_to_review(projects: QuerySet[Project]) -> QuerySet[Pin]:
    due = Pin.objects.filter(Q(expires_at__lte=timezone.now()) | Q(can_go=True), lifted_at=None)
    return due.filter(project__in=projects).select_related("project", "pool").order_by("expires_at")


def expired_quarantines(projects: QuerySet[Project]) -> QuerySet[Quarantine]:
    due = Quarantine.objects.filter(
        expires_at__lte=timezone.now(), lifted_at=None, project__in=projects
    )
    return due.select_related("project", "pool", "test").order_by("-expires_at")


def saved_card_seconds(project: Project) -> float:
    total = UsageHour.objects.filter(project=project).aggregate(total=Sum("saved_card_seconds"))
    return float(total["total"] or 0)


def audit_trail(project: Project | None) -> QuerySet[AuditEntry]:
    entries = AuditEntry.objects.select_related("project").order_by("-pk")
    return entries.filter(project=project) if project else entries
