"""A job's tests over its attempts together."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from orchestrator.domain.results import Counts, TestOutcome, TestResult, count


@dataclass(frozen=True)
class Layer:
    """One attempt's results: series, outcome, and whether it passed only on a retry."""

    results: Iterable[tuple[int, int, bool]]
    job_passed: bool


def overlay(layers: Sequence[Layer]) -> Counts:
    """The last attempt that ran a test decides, and a pass after a failure is flaky."""
    latest: dict[int, TestResult] = {}
    for layer in layers:
        ran = set()
        for series, number, flaky in layer.results:
            ran.add(series)
            outcome, before = TestOutcome(number), latest.get(series)
            failed_before = before is not None and (before.outcome.is_failure or before.flaky)
            flaky = outcome == TestOutcome.PASSED and (flaky or failed_before)
            latest[series] = TestResult("", outcome, flaky=flaky)
        if layer.job_passed:
            # What is red from before was no test but, say, a module that failed to import then.
            latest = {k: v for k, v in latest.items() if k in ran or not v.outcome.is_failure}
    return count(latest.values())
