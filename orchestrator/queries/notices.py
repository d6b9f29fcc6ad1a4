from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from orchestrator.models import Notice, NoticeHook, Project


def hooks_of(project: Project | None) -> QuerySet[NoticeHook]:
    """A project's, or the lab's. Gives each row `waiting`."""
    unsent = Notice.objects.filter(hook=OuterRef("pk"), next_try_at__isnull=False).order_by()
    count = Subquery(unsent.values("hook").annotate(number=Count("pk")).values("number"))
    return NoticeHook.objects.filter(project=project).annotate(waiting=Coalesce(count, 0))


def recent_notices(project: Project | None) -> QuerySet[Notice]:
    return Notice.objects.filter(hook__project=project).select_related("hook").order_by("-pk")[:20]
