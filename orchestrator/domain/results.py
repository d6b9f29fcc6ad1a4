"""What became of each test in one attempt."""

from collections.abc import Iterable
from dataclasses import dataclass, field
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
        return self >= _FAILED


# Looking up an enum's member is slow, and a large report asks 300,000 times.
_FAILED = TestOutcome.FAILED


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


@dataclass(frozen=True)
class PytestCall:
    """One rank of one pytest call: what a later attempt needs to know to leave tests out."""

    key: str
    """The same for the same command in another attempt."""
    occurrence: int
    """Which of the script's calls with this key it was, from 1. Zero if that is unknown."""
    rank: int = 0
    ranks: int = 1
    complete: bool = True
    """It ran every test that it had selected."""
    collection_failed: bool = False
    passed: frozenset[str] = frozenset()
    """Expected failures included: they ran, and did as they should."""
    skipped: frozenset[str] = frozenset()
    failed: frozenset[str] = frozenset()


@dataclass
class AttemptReport:
    """All that an attempt's streams and JUnit files say."""

    results: list[TestResult] = field(default_factory=list)
    """One for each name."""
    problems: list[str] = field(default_factory=list)
    """Sentences, any of which keeps the job from being green."""
    notes: list[str] = field(default_factory=list)
    """Sentences worth showing that do not."""
    ran_pytest: bool = False
    expects_tests: bool = False
    """Whether it is a fault for `results` to be empty."""
    only_tests_failed: bool = False
    """pytest ran, every call ran to its end, and nothing but failed tests made one fail."""
    packages: dict[str, str] = field(default_factory=dict)
    python_version: str = ""
    deselected_as_ignored: int = 0
    """An ignored file or directory counts as one, since it is never imported."""
    damaged_files: dict[str, str] = field(default_factory=dict)
    """Why each file could not be read, by its name. `problems` says the same in sentences."""
    calls: list[PytestCall] = field(default_factory=list)
    junit_only_failures: int = 0
    """Failures that the plugin did not see, and so cannot select."""
