"""Targets for coverage, and whether a run meets them."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from fractions import Fraction
from functools import cache
from math import ceil, floor
from typing import Literal

from pydantic import BaseModel

from orchestrator.domain.coverage.changes import patch_coverage
from orchestrator.domain.coverage.diff import Diff
from orchestrator.domain.coverage.report import Report, Totals, merge
from orchestrator.domain.globs import selects


class Gate(BaseModel):
    kind: Literal["patch", "project"]
    name: str = ""
    target: float | Literal["auto"] = "auto"
    """A percentage, or the base's total for the same paths and pools."""
    threshold: float = 0
    """By how many points the target may be missed."""
    paths: list[str] = []
    pools: list[str] = []
    informational: bool = False
    """Reported, but never fails a run."""

    @property
    def subject(self) -> str:
        words = [f"{self.kind.capitalize()} coverage"]
        if self.paths:
            words.append(f"of {', '.join(self.paths)}")
        if self.pools:
            words.append(f"on {', '.join(self.pools)}")
        if self.name:
            words.append(f"({self.name})")
        return " ".join(words)


class GateOutcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    UNKNOWN = "unknown"
    """There is no report, or nothing to compare it with."""


class GateResult(BaseModel):
    gate: Gate
    outcome: GateOutcome
    sentence: str
    percent: float | None = None
    required: float | None = None
    """The target less the threshold."""
    short_by: float = 0
    """In percentage points, rounded up."""
    lines_needed: int = 0
    """How many more hits would pass."""
    absent: list[str] = []
    """The carried pools for want of which it is unknown."""
    awaited: list[str] = []
    """The first few jobs whose uploads it waits for."""

    @property
    def fails_run(self) -> bool:
        return self.outcome == GateOutcome.FAILED and not self.gate.informational


def check_gates(
    gates: Sequence[Gate],
    pools: Mapping[str, Report],
    *,
    diff: Diff | None = None,
    base: Mapping[str, Report] | None = None,
) -> list[GateResult]:
    """`pools` and `base` are reports by pool. Without a diff, patch gates are left out."""
    head_of, base_of = _Scopes(pools), _Scopes(base or {})
    results = []
    for gate in gates:
        report = head_of.report(gate)
        if gate.kind == "patch" and diff is None:
            continue
        if report is None:
            results.append(_without_figure(gate, GateOutcome.UNKNOWN, "there is no report"))
            continue
        is_patch = diff is not None and gate.kind == "patch"
        totals = patch_coverage(report, diff).totals if diff and is_patch else report.totals
        if totals.lines:
            before = base_of.report(gate) if gate.target == "auto" else None
            results.append(judge(gate, totals, before.totals if before else Totals()))
        elif is_patch:
            results.append(_without_figure(gate, GateOutcome.PASSED, "no coverable line changed"))
        else:
            results.append(_without_figure(gate, GateOutcome.UNKNOWN, "no line was measured"))
    return results


class _Scopes:
    """The part of a run's coverage that a gate looks at. Each set of pools is merged once."""

    def __init__(self, pools: Mapping[str, Report]) -> None:
        self._pools = pools
        self._merged = cache(lambda names: merge(pools[name] for name in names))

    def report(self, gate: Gate) -> Report | None:
        names = frozenset(name for name in gate.pools or self._pools if name in self._pools)
        merged: Report = self._merged(names)
        if not merged.files:
            return None
        return merged.only(lambda path: selects(gate.paths, path)) if gate.paths else merged


def _without_figure(gate: Gate, outcome: GateOutcome, reason: str) -> GateResult:
    verdict = "passes" if outcome == GateOutcome.PASSED else "was not checked"
    return GateResult(gate=gate, outcome=outcome, sentence=f"{gate.subject} {verdict}: {reason}.")


def judge(gate: Gate, totals: Totals, base: Totals) -> GateResult:
    figure = f"{gate.subject} is {totals.percent:.2f}% ({totals.hits:,} of {totals.lines:,} lines)"
    # Fractions, so that 57 lines of 100 meet a target of 57.
    if gate.target != "auto":
        target, goal = Fraction(str(gate.target)), f"the target of {gate.target:g}%"
    elif base.lines:
        target, goal = Fraction(100 * base.hits, base.lines), f"the base's {base.percent:.2f}%"
    else:
        sentence = f"{figure}. No earlier report gives a target."
        return GateResult(
            gate=gate, outcome=GateOutcome.UNKNOWN, sentence=sentence, percent=totals.percent
        )
    if gate.threshold:
        goal += f" less a threshold of {gate.threshold:g}"
    required = max(target - Fraction(str(gate.threshold)), Fraction(0))
    gap = required - Fraction(100 * totals.hits, totals.lines)
    result = GateResult(
        gate=gate,
        outcome=GateOutcome.PASSED,
        sentence=f"{figure}, which meets {goal}.",
        percent=totals.percent,
        required=floor(required * 100) / 100,
    )
    if gap > 0:
        result.outcome = GateOutcome.FAILED
        result.short_by = ceil(gap * 100) / 100
        result.lines_needed = needed = ceil(required * totals.lines / 100) - totals.hits
        result.sentence = (
            f"{figure}, {result.short_by:.2f} points below {goal}. "
            f"Cover {needed:,} more {'line' if needed == 1 else 'lines'}."
        )
    return result
