"""The distributions that this Python can import."""

from __future__ import annotations

import re
import sys
from contextlib import suppress
from pathlib import Path

_METADATA = re.compile(r"([^-]+)(?:-([^-]+).*)?\.(?:dist|egg)-info")


def installed_packages() -> dict[str, str]:
    """Read from folder names: opening every METADATA would slow each of a script's calls."""
    packages: dict[str, str] = {}
    for entry in sys.path:
        with suppress(OSError, ValueError, TypeError):
            for path in sorted(Path(entry).iterdir()):
                match = _METADATA.fullmatch(path.name)
                if match:
                    name = re.sub(r"[-_.]+", "-", match[1]).lower()
                    packages.setdefault(name, match[2] or _version_inside(path))
    return packages


def _version_inside(path: Path) -> str:
    from importlib.metadata import Distribution

    try:
        return Distribution.at(path).version or ""
    except Exception:
        return ""
