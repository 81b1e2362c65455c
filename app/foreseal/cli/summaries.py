"""Checks, assurance and verdicts, in brief, for a terminal."""

from collections.abc import Sequence

from rich.console import Console

from foreseal.attest.verification import VerifiedReport
from foreseal.cli.terminal import line, plain, print_table, status
from foreseal.schema.registration import Preview
from foreseal.schema.report import Check
from foreseal.schema.results import JudgedCriterion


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
        *(f"{note.kind.capitalize()}, {note.added_at:%Y-%m-%d}: {note.text}" for note in verified.notes),
    ]
    for remark in remarks:
        console.print(plain(remark))
    for name, claim in report.claims:
        line(console, f"{name.replace('_', ' ').capitalize()}: ", status(claim.status))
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
    return f"{sample.patients:,} patients" + ("" if sample.events is None else f", {sample.events:,} events")


def _chance(chance: float | None, reason: str | None) -> str:
    return (reason or "unknown") if chance is None else f"{chance:.0%}"


def _estimate(judged: JudgedCriterion) -> str:
    """With as many digits as it takes to tell each number from the bounds that it was judged against."""
    bounds = [bound for bound in (judged.at_least, judged.at_most) if bound is not None]

    def number(value: float | None) -> str:
        if value is None:
            return "none"
        shown = (f"{value:.{digits}g}" for digits in range(3, 18))
        return next(text for text in shown if all(_side(float(text), bound) == _side(value, bound) for bound in bounds))

    if judged.lower is None and judged.upper is None:
        return number(judged.estimate)
    return f"{number(judged.estimate)} ({number(judged.lower)} to {number(judged.upper)})"


def _side(value: float, bound: float) -> int:
    return (value > bound) - (value < bound)


def _requirement(judged: JudgedCriterion) -> str:
    what = f"{judged.confidence * 100:g}% CI" if judged.rule == "interval" else "estimate"
    if judged.at_most is None:
        return f"{what} >= {judged.at_least:.15g}"
    if judged.at_least is None:
        return f"{what} <= {judged.at_most:.15g}"
    return f"{what} in {judged.at_least:.15g} to {judged.at_most:.15g}"
