"""Folds an attempt's failures into their causes."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from orchestrator.parsers.failures import Analysis


@dataclass
class Cause:
    analysis: Analysis
    source: str = ""
    """The log that the analysis is of. Empty for a test's own text."""
    tests: list[str | None] = field(default_factory=list)
    """None stands for the job, outside any test."""
    aftermath: list[str | None] = field(default_factory=list)


def causes_of(failures: Iterable[tuple[str | None, str, Analysis]]) -> list[Cause]:
    """Takes a test, a source and an analysis for each failure, in the order that they ran."""
    by_signature: dict[str, Cause] = {}
    poison: Cause | None = None
    for test, source, analysis in failures:
        if poison and (analysis.poisons or analysis.aftermath):
            poison.aftermath.append(test)
            continue
        cause = by_signature.setdefault(analysis.signature, Cause(analysis, source))
        cause.tests.append(test)
        if analysis.poisons:
            poison = cause
    return list(by_signature.values())


def with_job_cause(causes: list[Cause], of_job: Cause) -> list[Cause]:
    """The log may well show what a quarantined test has said already."""
    for cause in causes:
        if cause.analysis.signature == of_job.analysis.signature:
            cause.tests.append(None)
            return causes
    return [of_job, *causes]
