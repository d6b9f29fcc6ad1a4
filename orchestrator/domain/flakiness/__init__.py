"""Which tests fail by chance: a pure function over a project's recent attempts."""

from orchestrator.domain.flakiness.judging import judge
from orchestrator.domain.flakiness.odds import interval
from orchestrator.domain.flakiness.records import (
    Assessment,
    AttemptFacts,
    Judgement,
    SeriesHistory,
    State,
)

__all__ = ["Assessment", "AttemptFacts", "Judgement", "SeriesHistory", "State", "interval", "judge"]
