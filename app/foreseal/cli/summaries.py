"""Checks, assurance and verdicts, in brief, for a terminal."""

from collections.abc import Sequence

from rich.console import Console

from foreseal.attest.model_record import age_of, duration
from foreseal.attest.verification import VerifiedReport
from foreseal.cli.terminal import line, plain, print_table, status
from foreseal.schema.planning import MissingOutcomeFit
from foreseal.schema.registration import Preview
from foreseal.schema.report import Check, Look, WithheldLook
from foreseal.schema.results import JudgedCriterion
from foreseal.schema.standards import Shortfall
from foreseal.wording import (
    counted,
    in_words,
    known,
    levels_in_words,
    listed,
    percent,
    place_in_series,
    required,
    with_interval,
)


def print_checks(console: Console, checks: Sequence[Check]) -> None:
    print_table(console, ["Check", "Status", "Finding"], ([c.check, status(c.status), c.detail] for c in checks))


def print_shortfalls(console: Console, shortfalls: Sequence[Shortfall]) -> None:
    for each in shortfalls:
        console.print(plain(f"Shortfall ({each.code}): ", "bold red") + plain(each.detail))
        console.print(plain(f"  {each.remedy}"))


def print_preview(console: Console, preview: Preview) -> None:
    print_checks(console, preview.integrity)
    console.print()
    if preview.look:
        _print_share(console, preview.look)
    for other in preview.other_plans:
        whose = "this" if other.same_model else "another"
        title = other.title or "in another project"
        line(console, f"Also on these patients: {other.id}, {other.state}, of {whose} model: {title}")
    if sample := preview.sample:
        for each in sample.excluded:
            line(console, f"Left out ({each.reason}): {counted(each.rows, 'row')}")
        for level in sample.emptied or []:
            line(console, f"Exclusions leave no row where {level.column} is {level.level}.")
    for warning in preview.warnings:
        line(console, warning)
    if preview.missing_outcomes:
        _print_missing_outcomes(console, preview.missing_outcomes)
    _print_assurance(console, preview)
    print_shortfalls(console, preview.shortfalls)


def _print_missing_outcomes(console: Console, fit: MissingOutcomeFit) -> None:
    how = (
        f"weighted by their chance of one, given {listed(fit.depends_on)}" if fit.depends_on else "analysed as they are"
    )
    console.print(plain(f"{fit.missing:,} of {counted(fit.rows, 'row')} have no outcome. The others are {how}."))
    rows = ([each.label, f"{each.rows:,}", f"{each.with_outcome:.0%}", each.mean_weight or ""] for each in fit.groups)
    print_table(console, ["Rows", "Number", "With an outcome", "Mean weight"], rows)
    console.print()


def _print_assurance(console: Console, preview: Preview) -> None:
    assurance = preview.assurance
    if assurance is None:
        console.print(plain(f"No assurance: {preview.assurance_reason}"))
        return
    rows = [[criterion.id, _chance(criterion.chance, criterion.reason)] for criterion in assurance.criteria]
    rows.append(["all together", _chance(assurance.all_met)])
    print_table(console, ["Criterion", "Chance of being met, if the model is calibrated"], rows)
    if assurance.stages:
        console.print()
        looks = (
            [each.look, f"{each.patients:,}", percent(each.confidence), *map(_chance, (each.met, each.not_met))]
            for each in assurance.stages
        )
        print_table(console, ["Look", "Patients", "Confidence", "Stops, met", "Stops, not met"], looks)
    events = assurance.expected_events
    expected = "" if events is None else f"The model expects about {events:,.0f} events. "
    console.print(plain(f"{expected}{assurance.assumptions}"))


def print_verdict(console: Console, verified: VerifiedReport) -> None:
    line(console, plain(verified.statement.plan.title, "bold"))
    if isinstance(look := verified.statement, WithheldLook):
        line(console, f"{look.model.name} {look.model.version} was judged at {percent(look.confidence)}.")
        line(console, "The results of this look are withheld.")
    else:
        _print_results(console, verified)
    _print_share(console, verified.statement.look)
    if record := verified.record:
        evaluations = counted(len(record.evaluations), "evaluation")
        line(console, f"The model's record has {evaluations}, and is {duration(age_of(record))} old.")
    else:
        line(console, "This bundle has no record of the model, so it shows no later failure. Fetch it again for one.")
    line(console, plain("Verdict: ", "bold"), status(verified.verdict))
    print_shortfalls(console, verified.shortfalls)
    line(console, plain("Approval: ", "bold"), status("approved" if verified.approved else "not_approved"))


def _print_results(console: Console, verified: VerifiedReport) -> None:
    report = verified.report
    line(console, f"{report.model.name} {report.model.version} on {report.data.name}: ", _sample(verified), "\n")
    rows = ([c.id, _subject(c), status(c.status), _estimate(c), _requirement(c)] for c in report.all_criteria)
    print_table(console, ["Criterion", "Metric and scope", "Status", "Estimate (CI)", "Required"], rows)
    console.print()
    remarks = [
        *(f"{judged.id}: {judged.reason}" for judged in report.all_criteria if judged.reason),
        *(
            f"{judged.id} is met, but its interval crosses the bound."
            for judged in report.all_criteria
            if judged.imprecise
        ),
        *(f"Check {check.check} failed: {check.detail}" for check in report.integrity if check.status == "failed"),
        *(f"Grave limit: {limit}" for limit in report.claims.grave_limits),
        *(f"Accepted by the standard ({each.code}): {each.detail}" for each in verified.judgement.waived),
        *(f"{note.kind.capitalize()}, {note.added_at:%Y-%m-%d}: {note.text}" for note in verified.notes),
    ]
    for remark in remarks:
        console.print(plain(remark))
    for name, claim in report.claims:
        line(console, f"{in_words(name)}: ", status(claim.status))


def verdict_json(verified: VerifiedReport) -> dict[str, object]:
    report = verified.statement
    results = (
        {"confidence": report.confidence}
        if isinstance(report, WithheldLook)
        else {"criteria": report.all_criteria, "integrity": report.integrity, "claims": report.claims}
    )
    return {
        "verdict": verified.verdict,
        "approved": verified.approved,
        "shortfalls": verified.shortfalls,
        "waived": verified.judgement.waived,
        "rivals": report.look.rivals or 1,
        "record_issued_at": verified.record and verified.record.issued_at,
        "evaluation": report.evaluation,
        "plan": report.plan_id,
        "plan_version": report.plan_version,
        "digests": verified.digests,
        **report.look.model_dump(include={"stage", "attempt"}),
        **results,
        "notes": verified.notes,
    }


def _sample(verified: VerifiedReport) -> str:
    sample = verified.report.sample
    return counted(sample.patients, "patient") + (
        "" if sample.events is None else f", {counted(sample.events, 'event')}"
    )


def _chance(chance: float | None, reason: str | None = None) -> str:
    """No simulation shows that something is certain."""
    if chance is None:
        return reason or "unknown"
    return "over 99%" if chance > 0.99 else "under 1%" if chance < 0.01 else f"{chance:.0%}"


def _estimate(judged: JudgedCriterion) -> str:
    return with_interval(judged, known([judged.at_least, judged.at_most]))


def _requirement(judged: JudgedCriterion) -> str:
    what = f"{percent(judged.confidence)} CI" if judged.rule == "interval" else "estimate"
    return f"{what} {required(judged.at_least, judged.at_most)}"


def _print_share(console: Console, look: Look) -> None:
    rivals = look.rivals or 1
    if place := place_in_series(look):
        line(console, place)
    if rivals > 1 or not place:
        line(
            console, f"Rivals: {rivals} models share the error rate." if rivals > 1 else "Rivals: 1, this model alone."
        )


def _subject(judged: JudgedCriterion) -> str:
    threshold = f" at {percent(judged.threshold)}" if judged.threshold else ""
    scope = levels_in_words(judged, quote="") or "all patients"
    return f"{judged.metric}{threshold}, {scope}"
