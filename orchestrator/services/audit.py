from orchestrator.domain.text import storable
from orchestrator.models import AuditEntry

AUTOMATIC = "Testyard"
"""The actor of whatever no person asked for."""


def record(actor: str, action: str, text: str, project_id: int | None = None) -> None:
    AuditEntry.objects.create(
        project_id=project_id, actor=actor, action=action, text=storable(text, 1000)
    )
