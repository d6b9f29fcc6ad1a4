"""Waiting time and card use over time."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet, Sum
from django.db.models.functions import Trunc

from orchestrator.models import Project, UsageHour


@dataclass(frozen=True)
class PoolUsage:
    pool: str
    period: datetime
    card_seconds: float
    attempts: int
    wait_seconds: float


def usage_by_pool(since: datetime, period: str) -> list[PoolUsage]:
    rows = (
        UsageHour.objects.filter(hour__gte=since)
        .annotate(period=Trunc("hour", period))
        .values_list("pool__name", "period")
        .annotate(Sum("card_seconds"), Sum("attempts"), Sum("wait_seconds"))
        .order_by("pool__name", "period")
    )
    return [PoolUsage(*row) for row in rows]


def card_hours_by_project(
    since: datetime, projects: QuerySet[Project]
) -> list[tuple[str, str, float]]:
    """Project, pool and card-hours."""
    rows = (
        UsageHour.objects.filter(hour__gte=since, project__in=projects, card_seconds__gt=0)
        .values_list("project__slug", "pool__name")
        .annotate(Sum("card_seconds"))
        .order_by("pool__name", "project__slug")
    )
    return [(project, pool, seconds / 3600) for project, pool, seconds in rows]
