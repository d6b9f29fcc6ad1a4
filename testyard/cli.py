"""The `testyard` command.

Command modules import their heavy parts inside their functions, so that the client starts fast
and an agent never loads Django.
"""

import typer

app = typer.Typer(
    help="Test orchestration for accelerator labs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def main() -> None:
    app(prog_name="testyard")
