"""`foreseal plan`: the steps of a plan while it is blind."""

from typing import Annotated, Any

import typer

from foreseal.cli import terminal
from foreseal.cli.running import EDITED, AmendmentReason, NewPlan, open_draft
from foreseal.cli.session import (
    ExistingFile,
    InProject,
    InState,
    OfOwner,
    Order,
    Reason,
    Session,
    StandardFile,
    connected,
)
from foreseal.cli.summaries import print_checks, print_preview, print_shortfalls
from foreseal.client import Study, load_study
from foreseal.client.study import Fields
from foreseal.schema.registration import PlanView

commands = typer.Typer(help="Preview, register, amend and withdraw plans.", no_args_is_help=True)


def _assumption(help: str) -> Any:
    return typer.Option(help=help, rich_help_panel="What the assurance assumes")


@commands.command()
@connected
def preview(
    session: Session,
    study: ExistingFile,
    new_plan: NewPlan = False,
    standard: StandardFile = None,
    error_sd: Annotated[float | None, _assumption("The SD of a continuous outcome's errors.")] = None,
    log_error_sd: Annotated[float | None, _assumption("The SD of its errors on the log scale.")] = None,
    censored: Annotated[float | None, _assumption("The share of patients censored before the horizon.")] = None,
) -> None:
    """Show the blind checks, the shortfalls and the assurance. The dataset is registered, but not the plan or model."""
    session.use_standard(standard)
    assumed = {"error_sd": error_sd, "log_error_sd": log_error_sd, "censored": censored}
    given = {name: value for name, value in assumed.items() if value is not None}
    show_draft(session, load_study(study), new_plan=new_plan, anticipated=given or None)


@commands.command()
@connected
def register(
    session: Session, study: ExistingFile, new_plan: NewPlan = False, reason: AmendmentReason = EDITED
) -> None:
    """Register a study's plan, or amend its waiting one, without unblinding. Keep the receipt, which --json gives."""
    register_draft(session, load_study(study), new_plan=new_plan, reason=reason)


@commands.command()
@connected
def amend(session: Session, plan: str, study: ExistingFile, reason: Reason) -> None:
    """Make the study file the plan's next version."""
    with session.bars.working("Amending the plan"):
        view = session.client.amend(plan, load_study(study), reason)
    show_registered(session, view)


@commands.command()
@connected
def withdraw(session: Session, plan: str, reason: Reason) -> None:
    """Withdraw a plan. It stays visible, and can no longer be evaluated."""
    session.show(session.client.withdraw(plan, reason), "id", "state")


@commands.command()
@connected
def show(session: Session, plan: str) -> None:
    """Show a plan's current version."""
    view = session.client.plan(plan)
    session.show(view, *PlanView.model_fields.keys() - {"receipt"})


@commands.command("list")
@connected
def list_(
    session: Session,
    dataset: str | None = None,
    model: str | None = None,
    state: InState = None,
    project: InProject = None,
    owner: OfOwner = None,
    order: Order = "oldest",
) -> None:
    """List plans."""
    session.tabulate(
        session.client.plans(dataset=dataset, model=model, state=state, project=project, owner=owner, order=order),
        "id",
        "version",
        "state",
        "plan.title",
    )


def show_draft(session: Session, study: Study, *, new_plan: bool, anticipated: Fields | None = None) -> None:
    draft = open_draft(session, study, new_plan=new_plan)
    with session.bars.working("Checking the plan while blind"):
        found = draft.preview(anticipated)
    if session.as_json:
        terminal.print_json(found)
    else:
        print_preview(terminal.out, found)


def register_draft(session: Session, study: Study, *, new_plan: bool, reason: str) -> None:
    draft = open_draft(session, study, new_plan=new_plan)
    with session.bars.working("Registering the plan"):
        view = draft.register(reason)
    show_registered(session, view)


def show_registered(session: Session, view: PlanView) -> None:
    if not session.as_json:
        print_checks(terminal.out, view.integrity)
        print_shortfalls(terminal.out, view.shortfalls or [])
        terminal.line(terminal.out)
    session.show(view, "id", "version", "digest", "state")
