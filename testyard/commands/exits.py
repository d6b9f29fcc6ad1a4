"""How a command ends when it cannot do what was asked."""

import sys
from typing import NoReturn

import typer

CANNOT = 2


def fail(message: str) -> NoReturn:
    """Print one line to standard error and exit with 2."""
    print(f"testyard: {' '.join(message.splitlines())}", file=sys.stderr)
    raise typer.Exit(CANNOT)
