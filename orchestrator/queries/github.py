"""What went between a project and GitHub."""

from django.db.models import QuerySet

from orchestrator.models import Delivery, GitHubLink, OutboxMessage, Project


def link_of(project: Project) -> GitHubLink | None:
    return GitHubLink.objects.filter(pk=project.pk).first()


def deliveries_of(project: Project) -> QuerySet[Delivery]:
    return Delivery.objects.filter(link=project.pk).defer("facts").order_by("-pk")


def unsent_of(project: Project) -> QuerySet[OutboxMessage]:
    """What waits or was refused, with errors first."""
    messages = OutboxMessage.objects.filter(link=project.pk).exclude(due_at=None, error="")
    return messages.defer("body").order_by("-tries", "-queued_at")
