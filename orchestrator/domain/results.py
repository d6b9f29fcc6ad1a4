"""What became of each test in one attempt."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum


class TestOutcome(IntEnum):
    """Stored as numbers, to keep result rows narrow. Worse outcomes are higher."""

    __test__ = False

    SKIPPED = 1
    PASSED = 2
    FAILED = 3
    ERROR = 4

    @property
    def is_failure(self) -> bool:
        return self >= TestOutcome.FAILED


@dataclass(slots=True)
class TestResult:
    """One test, with its tries, ranks and pytest calls folded together."""

    __test__ = False

    name: str
    outcome: TestOutcome
    duration: float = 0.0
    tries: int = 1
    flaky: bool = False
    """It passed after a failed try."""
    message: str = ""
    detail: str = ""


@dataclass(frozen=True)
class Counts:
    tests: int = 0
    passed: int = 0
    failed: int = 0
    error: int = 0
    skipped: int = 0
    flaky: int = 0


def count(results: Iterable[TestResult]) -> Counts:
    seen = dict.fromkeys(TestOutcome, 0)
    flaky = 0
    for result in results:
        seen[result.outcome] += 1
        flaky += result.flaky
    return Counts(
        tests=sum(seen.values()),
        passed=seen[TestOutcome.PASSED],
        failed=seen[TestOutcome.FAILED],
        error=seen[TestOutcome.ERROR],
        skipped=seen[TestOutcome.SKIPPED],
        flaky=flaky,
    )
