# ruff: noqa: PTH118
"""Finds a coverage.py for this interpreter: its own, or else a borrowed one."""

from __future__ import annotations

import importlib.util
import os
import sys
from typing import Any

from .job import Job

OLDEST = 5


class Unavailable(Exception):
    """The message says why, as the end of a sentence."""


def load(job: Job, preferred: str = "") -> tuple[Any, bool]:
    """The package, and whether it is this interpreter's own."""
    cause = "coverage.py is not installed there"
    lent = [job.read("lender")]
    if sys.version_info >= tuple(job.settings["lent_needs_python"]):
        lent.append(os.path.join(job.folder, "lent", "coverage"))
    for folder in [*filter(None, [preferred]), None, *filter(None, lent)]:
        try:
            package = _import_from(folder) if folder else __import__("coverage")
            if package.version_info[0] >= OLDEST:
                return package, folder is None
            if folder is None:
                # A second copy would fight the script's own for the trace function.
                raise Unavailable(f"its coverage.py is older than {OLDEST}.0")
        except Unavailable:
            raise
        except Exception as error:
            absent = isinstance(error, ImportError) and error.name == "coverage"
            # Without `version_info`, it was a folder of reports that happens to have the name.
            if folder is None and not absent and not isinstance(error, AttributeError):
                cause = f"its coverage.py cannot be imported ({error})"
        forget()
    raise Unavailable(cause)


def forget() -> None:
    """A script that installs coverage.py if it cannot import it must not see a borrowed one."""
    for name in list(sys.modules):
        if name.partition(".")[0] == "coverage":
            del sys.modules[name]


def _import_from(folder: str) -> Any:
    spec: Any = importlib.util.spec_from_file_location(
        "coverage", os.path.join(folder, "__init__.py")
    )
    package = sys.modules["coverage"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    return package


def quiet_coverage(package: Any, **options: Any) -> Any:
    """One that reads no configuration, writes no file and prints nothing."""
    coverage = package.Coverage(data_file=None, config_file=False, branch=True, **options)
    coverage._warn = lambda *_, **__: None
    return coverage
