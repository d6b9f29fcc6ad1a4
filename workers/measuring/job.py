# ruff: noqa: PTH105, PTH118, PTH123
"""The job's coverage folder, through which its processes and the final step talk."""

from __future__ import annotations

import json
import os
import sys
import zlib
from typing import Any

FOLDER_VARIABLE = "TESTYARD_COVERAGE_FOLDER"


class Job:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.data = os.path.join(folder, "data")
        with open(os.path.join(folder, "settings.json"), encoding="utf-8") as file:
            self.settings: dict[str, Any] = json.load(file)
        self.workspace = os.path.realpath(self.read("workspace"))

    def read(self, name: str) -> str:
        try:
            with open(os.path.join(self.data, name), "rb") as file:
                return os.fsdecode(file.read()).rstrip("\n")
        except OSError:
            return ""

    def write(self, name: str, text: str) -> None:
        """Whole or not at all, since a process can be killed at any moment."""
        draft = os.path.join(self.data, f".{name}.{os.getpid()}")
        with open(draft, "wb") as file:
            os.fchmod(file.fileno(), 0o644)
            file.write(os.fsencode(text))
        os.replace(draft, os.path.join(self.data, name))

    def write_once(self, kind: str, text: str) -> None:
        """One file for each kind and interpreter, however many processes there are."""
        name = f"{kind}.{zlib.crc32(os.fsencode(sys.executable)):x}"
        if not self.read(name):
            self.write(name, text + "\n")
