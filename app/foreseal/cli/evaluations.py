"""`foreseal evaluation`: unblinding, reports and notes."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from foreseal.cli import terminal
from foreseal.cli.outcome import OutFolder, conclude
from foreseal.cli.running import UNBLIND, Accept, AcceptShortfalls, Final, require_approvable, show_preview, take_look
from foreseal.cli.session import (
    InProject,
    InState,
    OfOwner,
    Order,
    Reason,
    Session,
    StandardFile,
    Yes,
    confirm,
    connected,
)
from foreseal.client.study_file import read_yaml

commands = typer.Typer(help="Unblind a plan, fetch its report, correct it, and add notes.", no_args_is_help=True)


@commands.command()
@connected
def start(
    session: Session,
    plan: str,
    yes: Yes = False,
    accept: Accept = False,
    accept_shortfalls: AcceptShortfalls = False,
    final: Final = False,
    standard: StandardFile = None,
    out: OutFolder = None,
) -> None:
    """Unblind a registered plan, or take a staged one's next look, and wait for the result. Exits as `run` does."""
    session.use_standard(standard)
    view = session.client.plan(plan)
    if view.state == "registered":
        terminal.line(terminal.aside, f"{view.plan.title}, version {view.version}\n")
        preview = session.client.preview(view.plan, amends=view.id)
        show_preview(preview)
        require_approvable(preview, accept=accept, accept_shortfalls=accept_shortfalls)
        if not yes:
            confirm(UNBLIND)
    conclude(session, take_look(session, view, yes=yes, accept=accept, final=final), out)


@commands.command()
@connected
def report(session: Session, evaluation: str, standard: StandardFile = None, out: OutFolder = None) -> None:
    """Fetch, verify and save a report with its notes as of now. Exits as `run` does."""
    session.use_standard(standard)
    with session.bars.working("Waiting for the report"):
        verified = session.client.report(evaluation)
    conclude(session, verified, out)


@commands.command()
@connected
def correct(
    session: Session,
    evaluation: str,
    reason: Reason,
    file: Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="The corrected outcomes.")] = None,
    outcome: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A YAML file with the outcome as it should have been declared."),
    ] = None,
    standard: StandardFile = None,
    out: OutFolder = None,
) -> None:
    """As the custodian, evaluate the same plan and patients again with corrected outcomes. Exits as `verify` does."""
    session.use_standard(standard)
    declared = read_yaml(outcome) if outcome else None
    with session.bars.working("Evaluating"):
        verified = session.client.correct(evaluation, reason, file=file, outcome=declared)
    conclude(session, verified, out)


@commands.command()
@connected
def recalibrate(
    session: Session,
    evaluation: str,
    name: Annotated[str, typer.Option(help="The new model's name.")],
    version: Annotated[str, typer.Option(help="Its version.")],
    method: Annotated[
        Literal["logistic", "intercept"], typer.Option(help="Fit the intercept and the slope, or the intercept alone.")
    ] = "logistic",
) -> None:
    """Make a new model whose risks follow this report's calibration line. Validate it on other patients."""
    session.show(session.client.recalibrate(evaluation, name, version, method), "id", "identity", "predictor")


@commands.command()
@connected
def note(session: Session, evaluation: str, kind: Literal["departure", "retraction"], text: str) -> None:
    """Add a note, for good. A retracted report no longer passes `verify`."""
    session.show(session.client.add_note(evaluation, kind, text))


@commands.command()
@connected
def signoff(session: Session, evaluation: str, meaning: Literal["approve", "reject"], text: str) -> None:
    """As a reviewer, approve or reject a report. Your latest decision is the one that stands."""
    session.show(session.client.sign_off(evaluation, meaning, text))


@commands.command()
@connected
def show(session: Session, evaluation: str) -> None:
    """Show an evaluation's state. Its verdict is verified only if you give a standard, as it always is by `report`."""
    session.show(session.client.evaluation(evaluation))


@commands.command("list")
@connected
def list_(
    session: Session,
    dataset: str | None = None,
    model: str | None = None,
    verdict: str | None = None,
    state: InState = None,
    project: InProject = None,
    owner: OfOwner = None,
    order: Order = "oldest",
) -> None:
    """List evaluations."""
    found = session.client.evaluations(
        dataset=dataset, model=model, verdict=verdict, state=state, project=project, owner=owner, order=order
    )
    session.tabulate(found, "id", "plan", "state", "verdict", "approved")
