"""`foreseal mlflow`: the gate between a model registry and production."""

from functools import partial
from typing import Annotated, Literal

import typer

from foreseal.cli import terminal
from foreseal.cli.outcome import OutFolder, conclude
from foreseal.cli.running import Accept, validate
from foreseal.cli.session import AsJson, ExistingFile, Session, Yes, connected

commands = typer.Typer(help="Gate an MLflow model version on a verified report.", no_args_is_help=True)

Name = Annotated[str, typer.Option("--model", help="The registered model's name.")]
Version = Annotated[int, typer.Option(min=1, help="Its version.")]
TrackingUri = Annotated[str, typer.Option(envvar="MLFLOW_TRACKING_URI", help="The MLflow server.")]


@commands.command()
@connected
def gate(
    session: Session,
    study: ExistingFile,
    name: Name,
    version: Version,
    alias: Annotated[str, typer.Option(help="The alias to move to this version, only if the verdict is met.")],
    tracking_uri: TrackingUri,
    yes: Yes = False,
    accept: Accept = False,
    out: OutFolder = None,
) -> None:
    """Download, hash, register, evaluate, verify, attach the report, and move an alias. Exits as `run` does."""
    from foreseal.integrations.mlflow import Gate  # an optional extra

    gated = Gate(name, str(version), tracking_uri).run(study, alias, partial(validate, session, yes=yes, accept=accept))
    conclude(session, gated.verified, out, run=gated.run_id, alias="moved" if gated.alias_moved else "unchanged")


@commands.command()
def digest(
    name: Name,
    version: Version,
    kind: Annotated[Literal["onnx", "external"], typer.Option(help="The predictor's kind in the study.")],
    tracking_uri: TrackingUri,
    as_json: AsJson = False,
) -> None:
    """Print the digest of a version's files as they are now, for `foreseal verify --model-sha256`."""
    from foreseal.integrations.mlflow import Gate  # an optional extra

    sha256 = Gate(name, str(version), tracking_uri).digest(kind)
    if as_json:
        terminal.print_json({"sha256": sha256})
    else:
        terminal.line(terminal.out, sha256)
