from django.contrib.postgres.fields import ArrayField
from django.db import models

from orchestrator.models.runs import Attempt


class Upload(models.Model):
    """One call of `testyard upload`. Several can make up one attempt."""

    attempt = models.ForeignKey(Attempt, models.CASCADE, related_name="uploads")
    digest = models.CharField(help_text="Of all that it said and held, to know a repeat.")
    file_digests = ArrayField(models.CharField(), default=list)
    ci_run = models.CharField(blank=True, help_text="The other system's name for its run.")
    ci_attempt = models.IntegerField(null=True)
    pull_request = models.IntegerField(null=True)
    problems = ArrayField(models.TextField(), default=list, help_text="Reports never written.")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"upload {self.pk}"
