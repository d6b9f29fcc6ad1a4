"""The module that pytest loads. It wraps each outermost call, and must never be why one fails."""

from __future__ import annotations

import os
import sys
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Generator, Iterator

from pluggy import HookimplMarker

from .call import XDIST_KEY, Call, attach_to_worker
from .job import FOLDER, load_job

if TYPE_CHECKING:
    import pytest

hookimpl = HookimplMarker("pytest")

# Set while a call runs. A pytest that one of its tests starts is that test's own business.
OUTER = "TESTYARD_PYTEST_OUTER"
INTERRUPTED, INTERNAL_ERROR, USAGE_ERROR = 2, 3, 4

# Besides the variable, since a test may clear the environment before it calls `pytest.main`.
_running: list[pytest.Config] = []


# Innermost, because pytest 7's own wrapper raises without resuming those around it.
@hookimpl(hookwrapper=True, trylast=True)
def pytest_cmdline_parse(pluginmanager: pytest.PytestPluginManager) -> Generator[None, Any, None]:
    """Records a call that dies of a bad option or conftest, before it has a session."""
    outcome = yield
    if outcome.excinfo is not None and not _is_nested():
        with _harmless():
            config: Any = pluginmanager.get_plugin("pytestconfig")
            _begin(config).finish(USAGE_ERROR, _describe(outcome.excinfo[1]))


@hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, Any, None]:
    call = None
    with _harmless():
        if XDIST_KEY in getattr(config, "workerinput", ()):
            attach_to_worker(load_job(), config)
        elif not _is_nested() and not hasattr(config, "workerinput"):
            call = _begin(config)
            call.attach(config)
    with _as_outer(config):
        outcome = yield
    if call is None:
        return
    with _harmless():
        if outcome.excinfo is not None:
            error = outcome.excinfo[1]
            call.finish(_status_for(error), _describe(error))
            return
        status = int(outcome.get_result() or 0)
        shown = call.finish(status)
        if shown != status:
            outcome.force_result(shown)


def _begin(config: pytest.Config) -> Call:
    invocation = config.invocation_params
    return Call(load_job(), invocation.dir, [str(argument) for argument in invocation.args])


def _is_nested() -> bool:
    return bool(_running) or os.environ.get(OUTER) == str(FOLDER)


@contextmanager
def _as_outer(config: pytest.Config) -> Iterator[None]:
    before = os.environ.get(OUTER)
    os.environ[OUTER] = str(FOLDER)
    _running.append(config)
    try:
        yield
    finally:
        _running.pop()
        if before is None:
            os.environ.pop(OUTER, None)
        else:
            os.environ[OUTER] = before


@contextmanager
def _harmless() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        sys.stderr.write(f"testyard: this pytest call is not fully recorded: {error!r}\n")


def _status_for(error: BaseException) -> int:
    if isinstance(error, KeyboardInterrupt):
        return INTERRUPTED
    return USAGE_ERROR if type(error).__name__ == "UsageError" else INTERNAL_ERROR


def _describe(error: BaseException) -> str:
    lines = str(error).strip().splitlines()
    # argparse puts its usage text first.
    telling = [line.partition("error: ")[2] for line in lines if "error: " in line]
    return (telling or lines or [type(error).__name__])[0]
