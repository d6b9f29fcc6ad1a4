"""Runs a Django management command, with a database behind it."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path

from django.core.management import execute_from_command_line

from testyard.launcher.home import Home, HomeInUseError, LaunchError, default_home
from testyard.launcher.services import DATABASE_URL, running_services, server_settings

_NEED_NO_DATABASE = {"check", "findstatic", "help", "startapp", "version"}


def run_management_command(argv: list[str]) -> None:
    command = argv[1] if len(argv) > 1 else "help"
    if command == "test":
        os.execv(sys.executable, [sys.executable, "-m", "pytest", *argv[2:]])
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "testyard.settings")
    with ExitStack() as stack:
        if not os.environ.get(DATABASE_URL):
            asks_for_help = command.startswith("-") or "--help" in argv
            if asks_for_help or (command in _NEED_NO_DATABASE and "--database" not in argv):
                os.environ.setdefault("TESTYARD_SECRET_KEY", os.urandom(32).hex())
            else:
                _use_home(stack)
        execute_from_command_line(argv)


def _use_home(stack: ExitStack) -> None:
    home = Home(Path(os.environ.get("TESTYARD_HOME") or default_home()).absolute())
    try:
        stack.enter_context(home.claim())
        stack.enter_context(running_services(home, lambda step: print(step, file=sys.stderr)))
    except HomeInUseError:
        pass  # Its services are up already.
    except LaunchError as error:
        sys.exit(f"testyard: {error}")
    os.environ.update(server_settings(home))
