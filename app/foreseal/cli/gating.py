"""`foreseal mlflow`: the gate between a model registry and production."""

import os
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from foreseal.cli import terminal
from foreseal.cli.outcome import OutFolder, conclude
from foreseal.cli.plans import register_draft, show_draft
from foreseal.cli.running import EDITED, Accept, AcceptShortfalls, AmendmentReason, Final, NewPlan, RunOptions, validate
from foreseal.cli.session import AsJson, ExistingFile, Session, StandardFile, Yes, connected

if TYPE_CHECKING:
    from foreseal.integrations.mlflow import Gate

commands = typer.Typer(help="Gate an MLflow model version on a verified report.", no_args_is_help=True)

Name = Annotated[str, typer.Option("--model", help="The registered model's name.")]
Version = Annotated[int, typer.Option(min=1, help="Its version.")]
Against = Annotated[
    str | None,
    typer.Option(metavar="ALIAS", help="Take the ONNX version that has this alias as the study's comparator."),
]
TrackingUri = Annotated[str, typer.Option(envvar="MLFLOW_TRACKING_URI", help="The MLflow server.")]


@commands.command()
@connected
def gate(
    session: Session,
    study: ExistingFile,
    name: Name,
    version: Version,
    alias: Annotated[str, typer.Option(help="The alias to move to this version, only if it is approved.")],
    tracking_uri: TrackingUri,
    experiment: Annotated[
        str, typer.Option(help="The MLflow experiment for the report. On Databricks, an absolute path.")
    ] = "foreseal",
    against: Against = None,
    final: Final = False,
    yes: Yes = False,
    accept: Accept = False,
    accept_shortfalls: AcceptShortfalls = False,
    new_plan: NewPlan = False,
    reason: AmendmentReason = EDITED,
    standard: StandardFile = None,
    out: OutFolder = None,
) -> None:
    """Download, hash, register, evaluate, verify, attach the report, and move an alias. Exits as `run` does."""
    session.use_standard(standard)
    options = RunOptions(yes, accept, accept_shortfalls, new_plan, reason, final)
    validation = partial(validate, session, options)
    gated = _comparing(session, _open_gate(name, version, tracking_uri, experiment=experiment), against).run(
        study, alias, validation, session.client.reports_on
    )
    moved = "moved" if gated.alias_moved else "removed" if gated.alias_removed else "unchanged"
    conclude(session, gated.verified, out, run=gated.run_id, alias=moved)


@commands.command()
@connected
def preview(
    session: Session,
    study: ExistingFile,
    name: Name,
    version: Version,
    tracking_uri: TrackingUri,
    against: Against = None,
    new_plan: NewPlan = False,
    standard: StandardFile = None,
) -> None:
    """Show a version's blind checks, shortfalls and assurance. Neither the model nor the plan is registered."""
    session.use_standard(standard)
    with _comparing(session, _open_gate(name, version, tracking_uri), against).study(study) as document:
        show_draft(session, document, new_plan=new_plan)


@commands.command()
@connected
def register(
    session: Session,
    study: ExistingFile,
    name: Name,
    version: Version,
    tracking_uri: TrackingUri,
    against: Against = None,
    new_plan: NewPlan = False,
    reason: AmendmentReason = EDITED,
) -> None:
    """Lock or amend a version's plan without unblinding: for a custodian to grant, or ahead of a rival's results."""
    with _comparing(session, _open_gate(name, version, tracking_uri), against).study(study) as document:
        register_draft(session, document, new_plan=new_plan, reason=reason)


@commands.command()
def digest(
    name: Name,
    version: Version,
    kind: Annotated[Literal["onnx", "external"], typer.Option(help="The predictor's kind in the study.")],
    tracking_uri: TrackingUri,
    as_json: AsJson = False,
) -> None:
    """Print the digest of a version's files as they are now, for `foreseal verify --model-sha256`."""
    sha256 = _open_gate(name, version, tracking_uri).digest(kind)
    terminal.answer(sha256, {"sha256": sha256}, as_json=as_json)


def _open_gate(name: str, version: int, tracking_uri: str, **options: str) -> "Gate":
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")  # MLflow's own default retries for minutes
    from foreseal.integrations.mlflow import Gate  # an optional extra

    return Gate(name, str(version), tracking_uri, **options)


def _comparing(session: Session, gate: "Gate", alias: str | None) -> "Gate":
    if alias is not None:
        gate.compare_with(alias, session.client.models)
    return gate
