"""The command line. Heavy libraries are imported inside the commands that need them."""

import gc
import os
import sys
from collections import Counter
from importlib.metadata import version
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperOption

from foreseal.cli import (
    auditing,
    evaluations,
    gating,
    outcome,
    planning,
    plans,
    pooling,
    principals,
    projects,
    registry,
    running,
    terminal,
    verifying,
    webhooks,
)
from foreseal.cli.demo import command as demo
from foreseal.cli.installation import DISTRIBUTION, HAS_SERVICE, NEEDS_SERVICE
from foreseal.cli.operator import commands as operations
from foreseal.schema.errors import ForesealError, MissingExtra, NeedsNewer, NotApprovable

_EXIT_CODES = {NotApprovable: outcome.NOT_APPROVED, NeedsNewer: outcome.NEEDS_NEWER}

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """A second --standard or --model-sha256 would otherwise take the place of the first in silence."""
        for option, times in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if times > 1 and isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
                raise typer.BadParameter("it can be given only once", ctx, option)
        return super().parse_args(ctx, args)


for _panel, _modules in {
    "Run a study": (demo, planning, running),
    "Check the evidence": (verifying, auditing, pooling),
    "Operate a deployment": (operations,),
}.items():
    for _module in _modules:
        for _command in _module.commands.registered_commands:
            _command.rich_help_panel, _command.cls = _panel, _Command
        app.add_typer(_module.commands)

for _name, _group in {
    "model": registry.models,
    "dataset": registry.datasets,
    "grant": registry.grants,
    "file": registry.files,
    "plan": plans.commands,
    "evaluation": evaluations.commands,
    "principal": principals.commands,
    "project": projects.commands,
    "webhook": webhooks.commands,
    "mlflow": gating.commands,
}.items():
    for _command in _group.registered_commands:
        _command.cls = _Command
    app.add_typer(_group, name=_name, rich_help_panel="Step by step")


def _print_version(wanted: bool) -> None:
    if wanted:
        terminal.line(terminal.out, f"foreseal {version(DISTRIBUTION)}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Validate clinical prediction models against a locked plan, and verify the signed reports."""


def main() -> None:
    gc.set_threshold(10_000)  # with Python's 700, a sixth of a command's start goes on looking for garbage
    if os.name == "posix":  # the client's commands also run where there are no such limits
        from foreseal.isolation.memory import forbid_core_dumps

        forbid_core_dumps()
    try:
        app(prog_name=DISTRIBUTION)
    except ForesealError as error:
        _fail(error.code, str(error), _EXIT_CODES.get(type(error), outcome.NOT_AUTHENTIC))
    except ImportError:
        if HAS_SERVICE:
            raise
        _fail(MissingExtra.code, NEEDS_SERVICE, outcome.NOT_AUTHENTIC)
    except OSError as error:
        _fail("system_error", str(error), outcome.NOT_AUTHENTIC)


def _fail(code: str, detail: str, exit_code: int) -> NoReturn:
    if "--json" in sys.argv:
        terminal.print_json({"error": {"code": code, "detail": detail}})
    terminal.line(
        terminal.aside, terminal.plain(f"Error ({code}):", "bold red"), "\n" if "\n" in detail else " ", detail
    )
    sys.exit(exit_code)
