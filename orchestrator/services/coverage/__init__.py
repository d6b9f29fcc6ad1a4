"""Coverage on the server: each attempt's is read as it ends, and a run's is merged and gated."""

from orchestrator.services.coverage.gating import count_and_gate
from orchestrator.services.coverage.reading import read_attempt

__all__ = ["count_and_gate", "read_attempt"]
