"""A run's last word on coverage: whether its gates let it pass."""

import logging
from collections import Counter
from typing import Any

from django.db import InterfaceError, OperationalError

from orchestrator import sql
from orchestrator.domain.coverage import Diff, GateOutcome, GateResult, check_gates
from orchestrator.domain.coverage.absence import Absence, allow_for_uploads
from orchestrator.domain.coverage.gaps import Gap
from orchestrator.domain.lifecycle import State
from orchestrator.domain.text import storable
from orchestrator.git.history import RunHistory
from orchestrator.models import Run, RunCoverage
from orchestrator.queries.coverage_history import Base, CoverageHistory
from orchestrator.services.coverage.counting import store
from orchestrator.services.coverage.merging import Merged, merge_run

logger = logging.getLogger(__name__)

_ANY_MEASUREMENT = """
SELECT 1 FROM orchestrator_measurement m
JOIN orchestrator_attempt a ON a.id = m.attempt_id JOIN orchestrator_job j ON j.id = a.job_id
WHERE j.run_id = %(run)s LIMIT 1
"""


def count_and_gate(run: Run) -> None:
    if run.purpose:
        return
    planned_gates = (run.coverage_policy or {}).get("gates")
    if not planned_gates and not sql.rows(_ANY_MEASUREMENT, run=run.pk):
        return
    history = CoverageHistory(RunHistory(run))
    # Until its policy is read, any run may have gates.
    is_gated = True
    try:
        policy = history.policy
        is_gated = bool(policy.error) or any(not gate.informational for gate in policy.gates)
        _count_and_gate(history)
    except (OperationalError, InterfaceError):
        raise  # The database is away. The sweep will try again.
    except Exception as error:
        logger.exception("Could not count the coverage of %s", run)
        if is_gated:
            _object(run, str(error) or repr(error))
        broken = {"complete": False, "gaps": [{"job": "", "why": Gap.UNCOUNTED}], "results": []}
        RunCoverage.objects.update_or_create(run=run, defaults=broken)


def _count_and_gate(history: CoverageHistory) -> None:
    merged = merge_run(history)
    base = history.base(merged.carried) if merged.pools else None
    results = _check(history, merged, base)
    store(history, merged, base, results)
    if history.policy.error:
        _object(history.run, history.policy.error)
    else:
        objections = [storable(each.sentence) for each in results if each.fails_run]
        _record(history.run, objections, _statuses(results))


def _check(history: CoverageHistory, merged: Merged, base: Base | None) -> list[GateResult]:
    is_change = bool(history.run.base_ref)
    gates = [gate for gate in history.policy.gates if is_change or gate.kind == "project"]
    diff = history.patch_diff if merged.pools else Diff()
    results = check_gates(gates, merged.pools, diff=diff, base=base.pools if base else None)
    results += [
        GateResult(
            gate=gate,
            outcome=GateOutcome.UNKNOWN,
            sentence=f"{gate.subject} was not checked: the patch is unknown.",
        )
        for gate in gates
        if gate.kind == "patch" and diff is None
    ]
    if any(each.outcome == GateOutcome.FAILED for each in results):
        awaited = history.awaited()
        results = [allow_for_uploads(each, awaited) for each in results]
    if results and merged.carried:
        stale = {name: history.stale(each) for name, each in merged.carried.items()}
        results = list(map(Absence(merged.pools, stale, diff or Diff()).allow_for, results))
    return [_allowing_for_gaps(each, merged) for each in results]


def _allowing_for_gaps(result: GateResult, merged: Merged) -> GateResult:
    """A change is not blamed for lines that a job never got to. Silence is no excuse, though."""
    pools = result.gate.pools
    gaps = {gap for job, gap in merged.gaps.items() if not pools or str(job.pool) in pools}
    if result.outcome != GateOutcome.FAILED or not gaps:
        return result
    if merged.red_anyway or (result.gate.kind == "project" and gaps == {Gap.SKIPPED}):
        sentence = (
            f"{result.gate.subject} was not checked: it is {result.percent:.2f}% so far, "
            "and some jobs' coverage is missing."
        )
        return GateResult(
            gate=result.gate, outcome=GateOutcome.UNKNOWN, sentence=sentence, percent=result.percent
        )
    sentence = f"{result.sentence} Some jobs' coverage is missing."
    return result.model_copy(update={"sentence": sentence})


def _statuses(results: list[GateResult]) -> list[dict[str, Any]]:
    statuses = []
    seen: Counter[str] = Counter()
    for each in results:
        gate = each.gate
        scope = gate.name or ",".join([*gate.pools, *gate.paths])
        name = "/".join(filter(None, ["coverage", gate.kind, storable(scope, 100)]))
        seen[name] += 1
        if each.outcome == GateOutcome.UNKNOWN:
            continue
        excused = each.outcome == GateOutcome.FAILED and not each.fails_run
        statuses.append(
            {
                "name": f"{name}/{seen[name]}" if seen[name] > 1 else name,
                "passed": not each.fails_run,
                "text": storable(each.sentence) + (" It is informational." if excused else ""),
            }
        )
    return statuses


def _object(run: Run, why: str) -> None:
    text = storable(f"The coverage gates could not be checked: {why}", 1000)
    _record(run, [text], [{"name": "coverage", "passed": False, "text": text}])


def _record(run: Run, objections: list[str], gates: list[dict[str, Any]]) -> None:
    # A re-run may have begun meanwhile, and gets a verdict of its own.
    waiting = Run.objects.filter(pk=run.pk, state=State.PROCESSING)
    waiting.update(objections=objections, gates=gates)
