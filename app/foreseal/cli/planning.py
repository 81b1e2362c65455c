"""Commands for writing a study: init, schema, metrics and sample-size."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from foreseal.cli import terminal
from foreseal.cli.session import AsJson, ExistingFile, Session, connected
from foreseal.cli.study_template import study_template
from foreseal.client.study import study_schema
from foreseal.client.study_file import read_yaml
from foreseal.schema.datasets import OutcomeKind
from foreseal.schema.errors import Conflict

commands = typer.Typer()

SCHEMA_FILE = "study.schema.json"


@commands.command()
def init(
    table: Annotated[
        Path | None, typer.Argument(exists=True, dir_okay=False, help="The cohort. Only its header is used.")
    ] = None,
    outcome: Annotated[OutcomeKind, typer.Option(help="The kind of outcome.")] = "binary",
    out: Annotated[Path, typer.Option("--out", "-o", dir_okay=False, help="The file to write.")] = Path("study.yaml"),
    as_json: AsJson = False,
) -> None:
    """Write a commented study file to fill in, and beside it the JSON Schema that editors check it with."""
    if out.exists():
        raise Conflict(f"{out} exists. Name another file with --out")
    cohort = Path(os.path.relpath(table, out.parent)).as_posix() if table else None
    schema_file = out.with_name(SCHEMA_FILE)
    text = study_template(outcome, cohort, _header(table) if table else [], SCHEMA_FILE)
    schema_file.write_text(json.dumps(study_schema(), indent=2) + "\n", encoding="utf-8")
    out.write_text(text, encoding="utf-8")
    message = f"Wrote {out}. Fill in each empty field, then: foreseal run {out}"
    terminal.answer(message, {"study": out, "schema": schema_file}, as_json=as_json)


@commands.command()
def schema() -> None:
    """Print the JSON Schema of a study file."""
    terminal.print_json(study_schema())


@commands.command()
@connected
def metrics(session: Session) -> None:
    """List the metrics that criteria may use."""
    session.tabulate(session.client.metrics(), "name", "outcomes", "definition")


@commands.command()
@connected
def sample_size(session: Session, file: ExistingFile) -> None:
    """Work out how many patients a validation needs, from a YAML file of assumptions."""
    session.show(session.client.sample_size(read_yaml(file)))


def _header(table: Path) -> list[str]:
    from foreseal.tables.header import read_header  # polars is slow to load

    return read_header(table.read_bytes())
