"""Tables and their constraints, a file per subject."""

from orchestrator.models.accounts import ApiToken, Role, Scope, User
from orchestrator.models.lab import Card, Node, Pool, ServerPulse
from orchestrator.models.leases import HeldCard, Lease
from orchestrator.models.projects import Project, Secret
from orchestrator.models.results import Environment, FailureText, Result, Series, Test
from orchestrator.models.runs import Attempt, AttemptFile, Cause, Event, Job, Run
from orchestrator.models.usage import UsageHour

__all__ = [
    "ApiToken",
    "Attempt",
    "AttemptFile",
    "Card",
    "Cause",
    "Environment",
    "Event",
    "FailureText",
    "HeldCard",
    "Job",
    "Lease",
    "Node",
    "Pool",
    "Project",
    "Result",
    "Role",
    "Run",
    "Scope",
    "Secret",
    "Series",
    "ServerPulse",
    "Test",
    "UsageHour",
    "User",
]
