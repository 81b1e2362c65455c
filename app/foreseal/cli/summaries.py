"""Checks, assurance and verdicts, in brief, for a terminal."""

from collections.abc import Sequence

from rich.console import Console

from foreseal.attest.verification import VerifiedReport
from foreseal.cli.terminal import line, plain, print_table, status
from foreseal.schema.registration import Preview
from foreseal.schema.report import Check
from foreseal.schema.results import JudgedCriterion
from foreseal.wording import counted, in_words, known, percent, required, with_interval


def print_checks(console: Console, checks: Sequence[Check]) -> None:
    print_table(console, ["Check", "Status", "Finding"], ([c.check, status(c.status), c.detail] for c in checks))


def print_preview(console: Console, preview: Preview) -> None:
    print_checks(console, preview.integrity)
    console.print()
    assurance = preview.assurance
    if assurance is None:
        console.print(plain(f"No assurance: {preview.assurance_reason}"))
        return
    rows = [[criterion.id, _chance(criterion.chance, criterion.reason)] for criterion in assurance.criteria]
    rows.append(["all together", _chance(assurance.all_met, None)])
    print_table(console, ["Criterion", "Chance of being met, if the model is calibrated"], rows)
    console.print(plain(f"The model expects about {assurance.expected_events:,.0f} events. {assurance.assumptions}"))


def print_verdict(console: Console, verified: VerifiedReport) -> None:
    report = verified.report
    line(console, plain(report.plan.title, "bold"))
    line(console, f"{report.model.name} {report.model.version} on {report.data.name}: ", _sample(verified), "\n")
    rows = ([c.id, status(c.status), _estimate(c), _requirement(c)] for c in report.criteria)
    print_table(console, ["Criterion", "Status", "Estimate (CI)", "Required"], rows)
    console.print()
    remarks = [
        *(f"{judged.id}: {judged.reason}" for judged in report.criteria if judged.reason),
        *(f"{judged.id} is met, but its interval crosses the bound." for judged in report.criteria if judged.imprecise),
        *(f"Check {check.check} failed: {check.detail}" for check in report.integrity if check.status == "failed"),
        *(
            f"The service's database was restored on {event.time:%Y-%m-%d}, so earlier looks may be unrecorded."
            for event in report.timeline
            if event.type == "database_restored"
        ),
        *(f"{note.kind.capitalize()}, {note.added_at:%Y-%m-%d}: {note.text}" for note in verified.notes),
    ]
    for remark in remarks:
        console.print(plain(remark))
    for name, claim in report.claims:
        line(console, f"{in_words(name)}: ", status(claim.status))
    line(console, plain("Verdict: ", "bold"), status(verified.verdict))


def verdict_json(verified: VerifiedReport) -> dict[str, object]:
    report = verified.report
    return {
        "verdict": verified.verdict,
        "evaluation": report.evaluation,
        "plan": report.plan_id,
        "plan_version": report.plan_version,
        "digests": verified.digests,
        "criteria": report.criteria,
        "integrity": report.integrity,
        "claims": report.claims,
        "notes": verified.notes,
    }


def _sample(verified: VerifiedReport) -> str:
    sample = verified.report.sample
    return counted(sample.patients, "patient") + (
        "" if sample.events is None else f", {counted(sample.events, 'event')}"
    )


def _chance(chance: float | None, reason: str | None) -> str:
    """No simulation shows that something is certain."""
    if chance is None:
        return reason or "unknown"
    return "over 99%" if chance > 0.99 else "under 1%" if chance < 0.01 else f"{chance:.0%}"


def _estimate(judged: JudgedCriterion) -> str:
    return with_interval(judged, known([judged.at_least, judged.at_most]))


def _requirement(judged: JudgedCriterion) -> str:
    what = f"{percent(judged.confidence)} CI" if judged.rule == "interval" else "estimate"
    return f"{what} {required(judged.at_least, judged.at_most)}"
