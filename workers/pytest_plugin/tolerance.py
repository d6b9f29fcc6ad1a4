"""Lets a script go on past quarantined failures. The server judges them by their errors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Generator

from pluggy import HookimplMarker

from .choosing import Choice
from .names import Names

if TYPE_CHECKING:
    import pytest

hookimpl = HookimplMarker("pytest")


class Tolerance:
    def __init__(self, config: pytest.Config, choice: Choice, names: Names) -> None:
        self._config, self._choice, self._names = config, choice, names
        self._failures = 0
        self.explains_all_failures = False

    @hookimpl(hookwrapper=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, object, None]:
        """A wrapper, to raise the limit of `-x` before the session compares with it."""
        if report.failed and self._is_tolerated(report.nodeid):
            self._failures += 1
            if self._config.option.maxfail:
                self._config.option.maxfail += 1
        yield

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        # A plugin's own gate, such as --cov-fail-under, counts as one more failure.
        ran_all = not (session.shouldfail or session.shouldstop)
        self.explains_all_failures = ran_all and 0 < self._failures == session.testsfailed

    def _is_tolerated(self, node_id: str) -> bool:
        path, _, test = node_id.partition("::")
        return self._choice.tolerates(
            self._names.describe(self._config.rootpath / path, path), test
        )
