"""`foreseal run`: a study file to a verified report, with a last look at the blind checks on the way."""

from dataclasses import dataclass
from typing import Annotated

import typer

from foreseal.attest.verification import VerifiedReport
from foreseal.cli import terminal
from foreseal.cli.outcome import OutFolder, conclude
from foreseal.cli.session import ExistingFile, Session, StandardFile, Yes, confirm, connected
from foreseal.cli.summaries import print_preview
from foreseal.client import Study, load_study
from foreseal.client.drafts import Draft, draft_study
from foreseal.schema.errors import NotApprovable, NotIndependent
from foreseal.schema.registration import PlanView, Preview
from foreseal.wording import listed

commands = typer.Typer()

Accept = Annotated[
    bool,
    typer.Option("--accept-not-independent", help="Unblind even if a check fails. The verdict then cannot be met."),
]
AcceptShortfalls = Annotated[
    bool,
    typer.Option("--accept-shortfalls", help="Unblind even if it is certain that the report will not be approved."),
]
NewPlan = Annotated[
    bool,
    typer.Option("--new-plan", help="Register a further plan for this model, instead of amending its waiting one."),
]
Final = Annotated[
    bool, typer.Option("--final", help="End a staged study or a holdout at this look, whatever it finds.")
]
AmendmentReason = Annotated[str, typer.Option(help="Why the plan changed, if this amends a waiting one.")]

EDITED = "The study file was edited before unblinding"
UNBLIND = "Unblind? The plan is then locked, and these outcomes cannot give this model another independent verdict."


@dataclass(frozen=True)
class RunOptions:
    yes: bool
    accept_not_independent: bool
    accept_shortfalls: bool
    new_plan: bool
    reason: str
    final: bool


@commands.command()
@connected
def run(
    session: Session,
    study: ExistingFile,
    yes: Yes = False,
    accept: Accept = False,
    accept_shortfalls: AcceptShortfalls = False,
    new_plan: NewPlan = False,
    reason: AmendmentReason = EDITED,
    final: Final = False,
    standard: StandardFile = None,
    out: OutFolder = None,
) -> None:
    """Take a study file to a verified report. It shows the checks and the assurance, and asks before unblinding.

    Exit 0: approved. Exit 3: a shortfall, found before the look or after it. Exit 5: a staged study goes on.
    Exit 1: any other fault.
    """
    session.use_standard(standard)
    options = RunOptions(yes, accept, accept_shortfalls, new_plan, reason, final)
    conclude(session, validate(session, options, load_study(study)), out)


def validate(session: Session, options: RunOptions, study: Study) -> VerifiedReport:
    """No plan or model is registered until the answer is yes, so a stopped study can be edited and run again."""
    session.client.checkpoint()  # a wrong or missing key shows now, before any patient data is sent
    plan = _agreed_plan(session, options, open_draft(session, study, new_plan=options.new_plan))
    return take_look(session, plan, yes=options.yes, accept=options.accept_not_independent, final=options.final)


def _agreed_plan(session: Session, options: RunOptions, draft: Draft) -> PlanView:
    """The plan under which this study was unblinded before, or else one that the user agrees to unblind now."""
    if not (draft.same and draft.same.evaluation):
        with session.bars.working("Checking the plan while blind"):
            preview = draft.preview()
        if preview.same_as:
            return session.client.plan(session.client.evaluation(preview.same_as).plan)
        show_preview(preview)
        require_approvable(preview, accept=options.accept_not_independent, accept_shortfalls=options.accept_shortfalls)
        if not options.yes:
            confirm(UNBLIND)
    with session.bars.working("Registering the plan"):
        return draft.register(options.reason)


def take_look(session: Session, plan: PlanView, *, yes: bool, accept: bool, final: bool) -> VerifiedReport:
    """Evaluates a plan whose first look is agreed to. Only the ending of a staged study is asked about again."""
    if plan.state == "evaluated" and plan.evaluation:
        terminal.line(terminal.aside, f"Plan {plan.id} was unblinded before. This is its report.\n")
        if session.client.evaluation(plan.evaluation).state != "failed":
            with session.bars.working("Fetching the report"):
                return session.client.report(plan.evaluation)
    if plan.state == "continuing" and final and not yes:
        confirm("End the study now? No patient can be added afterwards.")
    with session.bars.working("Evaluating"):
        return session.client.evaluate(plan, accept_not_independent=accept, final=final)


def open_draft(session: Session, study: Study, *, new_plan: bool) -> Draft:
    """Sends the study's files and dataset, and says what registering it would replace."""
    with session.bars.working("Sending the files and the dataset"):
        draft = draft_study(session.client, study, new_plan=new_plan)
    if draft.amends:
        terminal.line(
            terminal.aside,
            f"This amends your waiting plan {draft.amends.id}, unless you give --new-plan. To get a replaced text back "
            "as a second plan, register it with another title and --new-plan before you unblind.\n",
        )
    if draft.replaces:
        terminal.line(
            terminal.aside,
            f"This withdraws {draft.replaces.id}, which has the same name and version and was never evaluated.\n",
        )
    return draft


def show_preview(preview: Preview) -> None:
    print_preview(terminal.aside, preview)
    terminal.line(terminal.aside)


def require_approvable(preview: Preview, *, accept: bool, accept_shortfalls: bool) -> None:
    """Whoever accepts a failed check has accepted that there will be no approval or, if it is waivable, an override."""
    failed = [check.check for check in preview.integrity if check.status == "failed"]
    if failed and not accept:
        raise NotIndependent(
            f"{', '.join(failed)} failed, so nothing was unblinded. Mend the study, or give --accept-not-independent"
        )
    codes = list(dict.fromkeys(each.code for each in preview.shortfalls if not (failed and each.code == "overridden")))
    if codes and not accept_shortfalls and not any(check.bars_approval for check in preview.integrity):
        raise NotApprovable(
            f"the report could not be approved ({listed(codes)}), so nothing was unblinded. "
            "Mend the study, or give --accept-shortfalls"
        )
