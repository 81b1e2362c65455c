"""`foreseal run`: a study file to a verified report, with a last look at the blind checks on the way."""

from typing import Annotated

import typer

from foreseal.attest.verification import VerifiedReport
from foreseal.cli import terminal
from foreseal.cli.outcome import OutFolder, conclude
from foreseal.cli.session import ExistingFile, Session, Yes, confirm, connected
from foreseal.cli.summaries import print_preview
from foreseal.client import Study, load_study
from foreseal.schema.base import digest
from foreseal.schema.errors import NotIndependent
from foreseal.schema.plans import Plan
from foreseal.schema.registration import PlanView, Preview

commands = typer.Typer()

Accept = Annotated[
    bool,
    typer.Option("--accept-not-independent", help="Unblind even if a check fails. The verdict then cannot be met."),
]
UNBLIND = "Unblind? The plan is then locked, and these outcomes cannot give this model another independent verdict."


@commands.command()
@connected
def run(session: Session, study: ExistingFile, yes: Yes = False, accept: Accept = False, out: OutFolder = None) -> None:
    """Take a study file to a verified report. It shows the checks and the assurance, and asks before unblinding.

    Exit 0: authentic and met. Exit 3: authentic, with another verdict or a retraction. Exit 1: no verified report.
    """
    conclude(session, validate(session, load_study(study), yes=yes, accept=accept), out)


def validate(session: Session, study: Study, *, yes: bool, accept: bool) -> VerifiedReport:
    """No plan is registered until the answer is yes, so a study that is stopped can be edited and run again."""
    client = session.client
    with session.bars.working("Registering the model and the dataset"):
        client.checkpoint()  # a wrong or missing key shows now, before any patient data is sent
        plan = client.prepare(study)
        earlier = [view for view in client.plans(dataset=plan.dataset) if view.state != "withdrawn"]
    me = client.me().id
    same = next((view for view in earlier if view.owner == me and digest(plan) in _digests(view)), None)
    registered = client.register_plan(plan) if same else None
    if registered and registered.evaluation:
        terminal.line(terminal.aside, f"Plan {registered.id} was unblinded before. This is its one report.\n")
    else:
        preview = review(session, plan)
        if not registered:
            _mention_siblings(plan, earlier)
        if not accept:
            _require_independence(preview)
        if not yes:
            confirm(UNBLIND)
    with session.bars.working("Evaluating"):
        return client.evaluate(registered or client.register_plan(plan), accept_not_independent=accept)


def review(session: Session, plan: Plan) -> Preview:
    with session.bars.working("Checking the plan while blind"):
        preview = session.client.preview(plan)
    print_preview(terminal.aside, preview)
    terminal.line(terminal.aside)
    return preview


def _digests(view: PlanView) -> list[str]:
    return [view.digest, *(amendment.previous_digest for amendment in view.amendments)]


def _mention_siblings(plan: Plan, earlier: list[PlanView]) -> None:
    for view in earlier:
        if view.state == "registered" and view.plan.model == plan.model:
            advice = f"This model already has plan {view.id} here, which the report will list. To change that one, use"
            terminal.line(terminal.aside, f"{advice}: foreseal plan amend {view.id} STUDY --reason ...\n")


def _require_independence(preview: Preview) -> None:
    if failed := [check.check for check in preview.integrity if check.status == "failed"]:
        raise NotIndependent(
            f"{', '.join(failed)} failed, so nothing was unblinded. Mend the study, or give --accept-not-independent"
        )
