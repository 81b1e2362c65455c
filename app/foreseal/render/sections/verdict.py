"""What a reader must not miss: the verdict, the claims and the criteria."""

from collections import Counter
from dataclasses import replace

from foreseal.render.outline import Banner, Block, Bullets, Facts, Finding, Gauge, Heading, Paragraph, Status
from foreseal.render.reading import Reading, at_threshold, quoted
from foreseal.render.sections.checks import unlisted
from foreseal.render.sections.impact import per_thousand
from foreseal.render.sections.plan import Planned, comparator, horizon
from foreseal.render.strips import axis_around, strip
from foreseal.schema.report import Claim, Report
from foreseal.schema.results import JudgedCriterion
from foreseal.wording import counted, in_words, known, levels_in_words, listed, moment, percent, required, rounded

_LABEL_WIDTH = 16
"""In percent of a strip."""
RULES = {"interval": "the whole interval", "point": "the estimate alone"}


def standing(reading: Reading) -> Status:
    judgement = reading.judgement
    if not judgement.shortfalls:
        return Status("Approved", "good")
    if reading.void_because:
        return Status(f"Not approved: {reading.void_because}", "bad")
    because = {"not_met": ": criteria not met", "inconclusive": ": inconclusive"}.get(reading.report.verdict, "")
    return Status(f"Not approved{because}", "unsure" if reading.report.verdict == "inconclusive" else "bad")


def opening(reading: Reading) -> list[Block]:
    report = reading.report
    lines = _retraction(reading) if reading.retractions else _reasons(reading)
    if not reading.void_because:
        lines += _cautions(report)
    if departures := sum(note.kind == "departure" for note in reading.notes):
        lines.append(f"{counted(departures, 'departure')} from the plan, noted after signing: see Notes.")
    events = "" if report.sample.events is None else f", {counted(report.sample.events, 'event')}"
    planned, grave = Planned.of(report), report.claims.grave_limits
    facts = {
        "Model": f"{report.model.name}, version {report.model.version}",
        "Target": report.plan.context.target,
        "Population": report.plan.context.population,
        "Setting": report.plan.context.setting,
        "Action": report.plan.context.action,
        "Horizon": horizon(planned),
        "Data": f"{report.data.name}: {counted(report.sample.patients, 'patient')}{events}",
        "Dates": " to ".join(dict.fromkeys(report.sample.period or ())),
        "Comparator": comparator(planned),
        "Judged by": listed(["The baseline standard", *map(quoted, reading.judgement.standards)]),
        "Issued": moment(report.issued_at),
        "Sign-offs": _signoffs(reading),
    }
    return [
        Banner(standing(reading), lines),
        *_shortfalls(reading),
        *(
            [Finding(Status("Grave limits", "unsure"), "What could overturn this report", "", [Bullets(grave)])]
            if grave
            else []
        ),
        Facts.of(facts),
        *per_thousand(reading),
    ]


def _signoffs(reading: Reading) -> str | None:
    stances = Counter({note.author: note.kind for note in reading.notes if note.report_sha256}.values())
    said = {"approve": "approved", "reject": "rejected"}
    return "; ".join(f"{counted(stances[kind], 'reviewer')} {said[kind]} it" for kind in said if stances[kind])


def _shortfalls(reading: Reading) -> list[Block]:
    judgement = reading.judgement
    blocks: list[Block] = [
        Finding(
            Status("Shortfall", "bad"),
            in_words(each.code),
            "",
            [Paragraph(each.detail), Paragraph(each.remedy, quiet=True)],
        )
        for each in judgement.shortfalls
    ]
    accepted = Status("Accepted shortfall", "unsure")
    return blocks + [Finding(accepted, in_words(each.code), "", [Paragraph(each.detail)]) for each in judgement.waived]


def _retraction(reading: Reading) -> list[str]:
    return [
        "Do not rely on this report. What follows is kept as a record of what was signed.",
        *(f"Retracted on {moment(note.added_at)}: {note.text}" for note in reading.retractions),
        f"The verdict that no longer stands was {quoted(in_words(reading.report.verdict).lower())}.",
    ]


def _reasons(reading: Reading) -> list[str]:
    report, shortfalls = reading.report, reading.judgement.shortfalls
    if reading.judgement.verdict == "superseded":
        return ["Do not rely on this report. The dataset's outcomes were corrected after it was signed."]
    if report.overrides:
        return ["The numbers meet the criteria, but only because of an override, which is described below."]
    if report.verdict == "met" and shortfalls:
        return [f"The plan's criteria were met, but the report has {counted(len(shortfalls), 'shortfall')}."]
    if report.verdict == "not_independent":
        failed = ", ".join(in_words(check.check).lower() for check in report.integrity if check.status == "failed")
        return [
            "This is not an independent validation. Whatever its numbers show, it cannot approve the model.",
            f"Integrity checks that failed: {failed}.",
        ]
    samples = [report.sample, *(each.sample for each in report.analyses or [] if each.criteria)]
    tally = Counter(in_words(criterion.status).lower() for criterion in report.all_criteria)
    outcomes = ", ".join(f"{number} {status}" for status, number in tally.items())
    if report.verdict == "met":
        return ["The model met every criterion, each fixed before unblinding. The claims below say how far that goes."]
    if report.verdict == "not_met":
        return ["The model did not show the performance that its plan requires.", f"Criteria: {outcomes}."]
    if report.criteria_verdict == "met" and any(sample.lost_target_levels for sample in samples):
        return ["The numbers meet the criteria, but exclusions left part of the target population without patients."]
    if report.criteria_verdict == "met":
        return ["The numbers meet the criteria, but the plan claims a separation of data that could not be checked."]
    return ["These data show neither that the model meets its plan nor that it fails it.", f"Criteria: {outcomes}."]


def _cautions(report: Report) -> list[str]:
    unchecked = sum(check.status == "not_checked" for check in report.integrity)
    cautions = {
        "The model has no development list, so that these patients are new to it is the plan's own statement.": bool(
            unlisted(report)
        ),
        f"{unchecked} of the {len(report.integrity)} integrity checks could not be run.": unchecked > 0
        and not unlisted(report),
        "At least one criterion is met by its estimate only: its interval crosses the bound.": any(
            criterion.imprecise for criterion in report.all_criteria
        ),
        "The missing outcomes could change this verdict: see Sensitivity analyses.": any(
            analysis.verdict_could_change for analysis in report.sensitivity_analyses
        ),
    }
    return [caution for caution, applies in cautions.items() if applies]


def claims(reading: Reading) -> list[Block]:
    """Limits that bound every claim that was assessed are given once, after the claims. Grave ones open the report."""
    made: dict[str, Claim] = dict(reading.report.claims)
    assessed = [claim for claim in made.values() if claim.status != "not_assessed"] or list(made.values())
    grave = reading.report.claims.grave_limits
    shared = [limit for limit in assessed[0].limits if all(limit in claim.limits for claim in assessed)]
    shared = [limit for limit in shared if limit not in grave]
    blocks: list[Block] = []
    for name, claim in made.items():
        own = [limit for limit in claim.limits if limit not in shared and limit not in grave]
        said: list[Block] = [Paragraph(claim.statement), Bullets(own)] if own else [Paragraph(claim.statement)]
        blocks.append(Finding(reading.status(claim.status), in_words(name), "", said))
    if shared:
        blocks.append(Finding(Status("Limits", "plain"), "Routine limits of these claims", "", [Bullets(shared)]))
    return blocks


def criteria(reading: Reading) -> list[Block]:
    how = "In each picture the dot is the estimate, the line its interval, and the shaded zone what the plan requires."
    blocks: list[Block] = [Paragraph(how, quiet=True), *(_criterion(reading, each) for each in reading.report.criteria)]
    for analysis in reading.report.analyses or []:
        if analysis.criteria:
            blocks.append(Heading(f"In the further analysis {quoted(analysis.title or analysis.id)}"))
            blocks += [_criterion(reading.of_analysis(analysis), each) for each in analysis.criteria]
    return blocks


def _criterion(reading: Reading, criterion: JudgedCriterion) -> Finding:
    title = reading.label(criterion.metric) + at_threshold(criterion.threshold)
    if levels := levels_in_words(criterion, quote=""):
        title += f", {levels}"
    blocks: list[Block] = [_gauge(reading, criterion)]
    if criterion.imprecise:
        blocks.append(Paragraph("Imprecise: the estimate meets the bound, but its interval crosses it."))
    if criterion.reason:
        blocks.append(Paragraph(f"Note: {criterion.reason}"))
    blocks.append(Paragraph(f"Rationale: {criterion.rationale}", quiet=True))
    return Finding(
        reading.status(criterion.status), title, "" if criterion.id == criterion.metric else criterion.id, blocks
    )


def _gauge(reading: Reading, criterion: JudgedCriterion) -> Gauge:
    bounds = known([criterion.at_least, criterion.at_most])
    estimate, lower, upper = rounded(
        [criterion.estimate, criterion.lower, criterion.upper], reading.bounds(criterion.metric)
    )
    has_interval = bool(known([criterion.lower, criterion.upper]))
    facts = Facts.of(
        {
            "Estimate": estimate
            if criterion.estimate is None
            else f"{estimate} {reading.unit(criterion.metric)}".strip(),
            f"{percent(criterion.confidence)} interval": f"{lower} to {upper}" if has_interval else None,
            "Required": f"{required(criterion.at_least, criterion.at_most)}, for {RULES[criterion.rule]}",
        }
    )
    if criterion.estimate is None:
        return Gauge(facts, None, [])
    axis = axis_around([criterion], bounds)
    start = 0 if criterion.at_least is None else axis.place(criterion.at_least)
    end = 100 if criterion.at_most is None else axis.place(criterion.at_most)
    crowded = len(bounds) == 2 and end - start < _LABEL_WIDTH
    ticks = [] if crowded else axis.label(bounds)
    return Gauge(facts, replace(strip(axis, criterion, rules=bounds), zone=(start, end)), ticks)
