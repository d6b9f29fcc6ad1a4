# ruff: noqa: PTH120
"""Measures one process. Nothing here may print, raise or change how the process ends.

No signal handler is set: one written in Python would keep TERM from ending a process that hangs in
a driver. So a process that a signal kills leaves no data.
"""

from __future__ import annotations

import atexit
import itertools
import json
import os
import sys
from contextlib import suppress
from typing import Any

from . import library
from .job import FOLDER_VARIABLE, Job
from .scope import Scope


def start() -> None:
    job = Job(os.environ[FOLDER_VARIABLE])
    try:
        package, is_own = library.load(job)
        try:
            Recorder(job, package).start()
        finally:
            if not is_own:
                library.forget()
        job.write_once("python", f"{sys.executable}\n{os.path.dirname(package.__file__)}")
    except Exception as error:
        cause = str(error) if isinstance(error, library.Unavailable) else repr(error)
        job.write_once("note", f"[testyard] {sys.executable} was not measured: {cause}.")


class Recorder:
    def __init__(self, job: Job, package: Any) -> None:
        self._job, self._package = job, package
        self._own: Any = None
        self._names: dict[tuple[int, int], str] = {}
        self._busy = False

    def start(self) -> None:
        # Only one tracer runs at a time. One that was here first is the script's, and stays.
        if self._package.Coverage.current() is None and sys.gettrace() is None:
            self._own = library.quiet_coverage(self._package, include=Scope(self._job).patterns())
            self._own.start()
        self._share_the_scripts_data()
        atexit.register(self.save)
        for name in ("_exit", "execv", "execve"):
            self._save_before(name)
        os.register_at_fork(after_in_child=self._in_child)
        if "--multiprocessing-fork" in getattr(sys, "argv", ()):
            __import__("multiprocessing.queues")
            self._in_child()

    def save(self) -> None:
        if self._own is not None:
            self._write(self._own)

    def _write(self, coverage: Any) -> None:
        if self._busy:
            return
        self._busy = True
        try:
            with suppress(Exception):
                data = coverage.get_data()
                kind, read = ("arcs", data.arcs) if data.has_arcs() else ("lines", data.lines)
                files = {path: ran for path in data.measured_files() if (ran := read(path))}
                if files:
                    # Containers and long jobs use a process id more than once.
                    name = self._names.setdefault((os.getpid(), id(coverage)), os.urandom(8).hex())
                    suffix = "" if coverage is self._own else os.urandom(4).hex()
                    self._job.write(f"run.{name}{suffix}", json.dumps({kind: files}))
        finally:
            self._busy = False

    def _share_the_scripts_data(self) -> None:
        """While `--cov` or `coverage run` measures, coverage.py pauses this tracer."""
        save = self._package.Coverage.save

        def save_and_share(coverage: Any) -> None:
            save(coverage)
            # One that never started holds an earlier run's data, loaded for a report.
            if getattr(coverage, "_collector", None) is not None:
                self._write(coverage)

        self._package.Coverage.save = save_and_share

    def _save_before(self, name: str) -> None:
        """These end a process without its exit handlers, as `multiprocessing` does."""
        real = getattr(os, name)

        def save_first(*arguments: Any, **options: Any) -> Any:
            self.save()
            return real(*arguments, **options)

        # So that it can still be pickled by its name.
        save_first.__module__, save_first.__name__, save_first.__qualname__ = "os", name, name
        setattr(os, name, save_first)

    def _in_child(self) -> None:
        """`with Pool()` kills its workers, so they save before they hand over a result."""
        self._busy = False
        queues = sys.modules.get("multiprocessing.queues")
        if queues is None:
            return
        put, results = queues.SimpleQueue.put, itertools.count(1)

        def save_and_put(queue: Any, result: Any) -> Any:
            # Ever more rarely, since a pool may run a million small tasks.
            count = next(results)
            if count <= 16 or count & (count - 1) == 0:
                self.save()
            return put(queue, result)

        queues.SimpleQueue.put = save_and_put
