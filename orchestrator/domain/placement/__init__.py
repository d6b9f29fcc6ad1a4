"""Which queued job gets which cards: a pure function over the queue and the nodes."""

from orchestrator.domain.placement.planner import place
from orchestrator.domain.placement.records import Grant, Holding, NodeState, Plan, Request
from orchestrator.domain.placement.suitability import why_never

__all__ = ["Grant", "Holding", "NodeState", "Plan", "Request", "place", "why_never"]
