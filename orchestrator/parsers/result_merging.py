"""Folds two results of one test into one."""

from dataclasses import replace

from orchestrator.domain.results import TestOutcome, TestResult
from orchestrator.parsers.result_text import join_details


def worst_of(first: TestResult, second: TestResult, *, concurrent: bool) -> TestResult:
    """For separate ranks, calls or files, where any failure stands."""
    worst, other = (second, first) if second.outcome > first.outcome else (first, second)
    if worst.outcome == other.outcome and other.flaky and not worst.flaky:
        worst, other = other, worst
    detail = worst.detail
    if other.outcome.is_failure and other.message != worst.message:
        detail = join_details(worst.detail, other.detail or other.message)
    durations = (first.duration, second.duration)
    return replace(
        worst,
        duration=max(durations) if concurrent else sum(durations),
        tries=max(first.tries, second.tries),
        flaky=worst.outcome == TestOutcome.PASSED and worst.flaky,
        detail=detail,
    )
