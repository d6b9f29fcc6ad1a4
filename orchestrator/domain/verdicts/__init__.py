"""Whose fault a failure is. docs/verdicts.md gives the rules."""

from orchestrator.domain.verdicts.decide import decide, node_fault
from orchestrator.domain.verdicts.environment import Change, Setting
from orchestrator.domain.verdicts.records import (
    Case,
    Experiment,
    KnownFlake,
    Ruling,
    Sighting,
    Surroundings,
    Verdict,
)

__all__ = [
    "Case",
    "Change",
    "Experiment",
    "KnownFlake",
    "Ruling",
    "Setting",
    "Sighting",
    "Surroundings",
    "Verdict",
    "decide",
    "node_fault",
]
