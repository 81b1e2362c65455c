"""The command line."""

import sys

import typer

from foreseal.cli import operations
from foreseal.schema.errors import ForesealError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.add_typer(operations.commands)


@app.callback()
def _root() -> None:
    """Validate clinical prediction models against a locked plan, and verify the signed reports."""


def main() -> None:
    try:
        app(prog_name="foreseal")
    except ForesealError as error:
        print(f"Error ({error.code}): {error}", file=sys.stderr)
        sys.exit(1)
