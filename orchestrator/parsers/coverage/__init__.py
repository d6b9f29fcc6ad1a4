"""From Cobertura, coverage.py JSON, LCOV and git diffs to `orchestrator.domain.coverage`."""

from orchestrator.parsers.coverage.attempt import AttemptCoverage, read_coverage
from orchestrator.parsers.coverage.diff import GIT_DIFF_OPTIONS, parse_diff
from orchestrator.parsers.coverage.formats import read_report
from orchestrator.parsers.result_text import ReportError

__all__ = [
    "GIT_DIFF_OPTIONS",
    "AttemptCoverage",
    "ReportError",
    "parse_diff",
    "read_coverage",
    "read_report",
]
