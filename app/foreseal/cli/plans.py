"""`foreseal plan`: the steps of a plan while it is blind."""

import typer

from foreseal.cli import terminal
from foreseal.cli.session import ExistingFile, Reason, Session, connected
from foreseal.cli.summaries import print_checks, print_preview
from foreseal.client import load_study
from foreseal.schema.registration import PlanView

commands = typer.Typer(help="Preview, register, amend and withdraw plans.", no_args_is_help=True)


@commands.command()
@connected
def preview(session: Session, study: ExistingFile) -> None:
    """Show the blind checks and the assurance. The model and the dataset are registered; the plan is not."""
    with session.bars.working("Checking the plan while blind"):
        found = session.client.preview(load_study(study))
    if session.as_json:
        terminal.print_json(found)
    else:
        print_preview(terminal.out, found)


@commands.command()
@connected
def register(session: Session, study: ExistingFile) -> None:
    """Register a study's plan, without unblinding. The output of --json holds the receipt: keep it."""
    with session.bars.working("Registering the plan"):
        view = session.client.register_plan(load_study(study))
    show_registered(session, view)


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
def list_(session: Session, dataset: str | None = None) -> None:
    """List plans, or those of one dataset."""
    session.tabulate(session.client.plans(dataset=dataset), "id", "version", "state", "plan.title")


def show_registered(session: Session, view: PlanView) -> None:
    if not session.as_json:
        print_checks(terminal.out, view.integrity)
        terminal.line(terminal.out)
    session.show(view, "id", "version", "digest", "state")
