"""Finds PostgreSQL's and Redis's programs: the system's, or else conda-forge's."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from testyard.launcher.home import LaunchError

Progress = Callable[[str], None]

# Root's home is closed to the user that PostgreSQL runs as.
ROOT_STATE = Path("/var/lib/testyard")
_OLDEST_POSTGRES = 14  # Django 5.2 needs it.
_OLDEST_REDIS = (6, 2)  # Accounts with channel rules came in 6.2.
_PACKAGES = (
    "Install them (Debian, Ubuntu: `apt install postgresql redis-server`; Fedora, RHEL:"
    " `dnf install postgresql-server redis`), or set TESTYARD_DATABASE_URL and TESTYARD_REDIS_URL."
)


def postgres_folder(major: int | None, progress: Progress) -> tuple[Path, int]:
    """A folder with `initdb` and `postgres`, of version `major` if there is data already."""
    found = {
        _version(folder / "postgres")[0]: folder
        for folder in _system_folders()
        if (folder / "initdb").exists() and (folder / "postgres").exists()
    }
    usable = [each for each in found if each == (major or each) and each >= _OLDEST_POSTGRES]
    if usable:
        return found[max(usable)], max(usable)
    spec = f"postgresql {major}.*" if major else f"postgresql >={_OLDEST_POSTGRES}"
    folder = _from_conda_forge(spec, f"postgresql-{major or '*'}", progress) / "bin"
    return folder, _version(folder / "postgres")[0]


def redis_program(progress: Progress) -> Path:
    for folder in _system_folders():
        for program in (folder / "redis-server", folder / "valkey-server"):
            if program.exists() and _version(program) >= _OLDEST_REDIS:
                return program
    return _from_conda_forge("valkey-server", "valkey-server-*", progress) / "bin/valkey-server"


def _system_folders() -> Iterator[Path]:
    if os.environ.get("TESTYARD_SERVICES") == "conda-forge":
        return
    for folder in map(Path, os.get_exec_path()):
        if folder.is_absolute() and os.access(folder, os.X_OK) and _open_to_services(folder):
            yield folder
    # Debian and the PostgreSQL project's RPMs keep the server off PATH.
    yield from Path("/usr/lib/postgresql").glob("*/bin")
    yield from Path("/usr").glob("pgsql-*/bin")


def _open_to_services(folder: Path) -> bool:
    return os.geteuid() != 0 or others_can_enter(folder)


def others_can_enter(folder: Path) -> bool:
    real = folder.resolve()
    return all(part.stat().st_mode & 0o001 for part in (real, *real.parents))


def _version(program: Path) -> tuple[int, int]:
    try:
        said = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    except OSError:
        said = ""
    match = re.search(r"(\d+)(?:\.(\d+))?", said)
    return (int(match[1]), int(match[2] or 0)) if match else (0, 0)


def _from_conda_forge(spec: str, pattern: str, progress: Progress) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "testyard"
    root = (ROOT_STATE if os.geteuid() == 0 else cache) / "programs"
    # The marker is written last, so an interrupted install is never taken for a whole one.
    if markers := sorted(root.glob(f"*/installed-{pattern}")):
        return markers[-1].parent
    package = spec.split()[0]
    progress(f"Installing {package} from conda-forge into {root}")
    prefix = root / re.sub(r"\W+", "-", spec).strip("-")
    shutil.rmtree(prefix, ignore_errors=True)
    # Its own process: the installer starts threads, and the launcher must fork without any.
    install = subprocess.run(
        [sys.executable, "-P", "-m", "testyard.launcher.conda", prefix, spec],
        capture_output=True,
        text=True,
        umask=0o022,
    )
    if install.returncode:
        cause = (install.stderr.strip().splitlines() or ["no output"])[-1]
        raise LaunchError(
            f"PostgreSQL and Redis are needed, but '{spec}' is not on this machine and could not"
            f" be fetched from conda-forge ({cause}). {_PACKAGES}"
        )
    (prefix / f"installed-{package}-{install.stdout.strip().split('.')[0]}").touch()
    return prefix
