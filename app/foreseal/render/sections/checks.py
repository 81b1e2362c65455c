"""Why the validation can, or cannot, be called independent."""

import re

from foreseal.approval.requirements import NEED_A_LIST
from foreseal.render.outline import Block, Cell, Column, Facts, Finding, Heading, Paragraph, Status, Table
from foreseal.render.reading import Reading
from foreseal.schema.model_records import RecordedEvaluation
from foreseal.schema.report import Check, Report
from foreseal.wording import counted, in_words, listed, moment

_WORST_FIRST = ["failed", "noted", "not_checked", "passed"]


def integrity(reading: Reading) -> list[Block]:
    report = reading.report
    checks = sorted(report.integrity, key=lambda check: _WORST_FIRST.index(check.status))
    lacking = unlisted(report)
    names = listed([in_words(check.check).lower() for check in lacking]) if lacking else ""
    details = " ".join(dict.fromkeys(each for check in lacking for each in re.split(r"(?<=\.) ", check.detail)))
    said = Paragraph(f"{details} That applies to {names}.", quiet=True)
    return [
        *(_check(reading, check) for check in checks if check not in lacking),
        *([Finding(Status("No list", "plain"), "Overlap with development", "", [said])] if lacking else []),
        Heading("Blinding"),
        _blinding(report),
        *_custodians_acts(report),
        *_other_plans(report),
        *_model_history(report),
    ]


def unlisted(report: Report) -> list[Check]:
    """The checks that did not run because the model has no development list, as a published model seldom has."""
    if report.model.development_commitment:
        return []
    return [check for check in report.integrity if check.check in NEED_A_LIST and check.status == "not_checked"]


def _check(reading: Reading, check: Check) -> Finding:
    touched = {"patient": check.patients, "row": check.rows}
    aside = ", ".join(counted(number, noun) for noun, number in touched.items() if number)
    declared = (check.check, check.status) == ("reference_independence", "passed")
    return Finding(
        reading.status("declared" if declared else check.status),
        in_words(check.check),
        aside,
        [Paragraph(check.detail, quiet=True)],
    )


def _blinding(report: Report) -> Facts:
    blinding, look = report.blinding, report.look
    order = "after" if blinding.outcomes_after_plan else "before"
    uploader = "someone other than the plan's author" if blinding.separate_custodian else "the plan's author"
    restores = [moment(event.time) for event in report.timeline if event.type == "database_restored"]
    return Facts.of(
        {
            "Order": f"The outcomes were first uploaded {order} the plan's last version.",
            "Custody": f"They were uploaded by {uploader}.",
            "Looks": f"This is look {look.number} at these patients' outcome, which has {counted(look.plans, 'plan')}.",
            "Rivals": f"{look.rivals} models shared the error rate." if (look.rivals or 1) > 1 else None,
            "Restores": f"The database was restored from a backup on {listed(restores)}." if restores else None,
        }
    )


def _other_plans(report: Report) -> list[Block]:
    rows = [
        [
            Cell(other.title or "Another project's", other.id),
            Cell("The same" if other.same_model else "Another", other.model or ""),
            Cell(in_words(other.state)),
        ]
        for other in report.other_plans
    ]
    columns = [Column("Plan", 45), Column("Model", 33), Column("State", 22)]
    return [Heading("Other plans on these patients"), Table(columns, rows)] if rows else []


def _custodians_acts(report: Report) -> list[Block]:
    acts: list[Block] = []
    if correction := report.correction:
        changed = f"{counted(correction.outcomes_changed, 'outcome')} changed."
        if correction.of and correction.verdict_before:
            changed += (
                f" This replaces {correction.of}, whose verdict was {in_words(correction.verdict_before).lower()}."
            )
        said: list[Block] = [Paragraph(correction.reason), Paragraph(changed, quiet=True)]
        acts.append(
            Finding(
                Status("Correction", "unsure"), "The outcomes were corrected", f"by {correction.corrected_by}", said
            )
        )
    for each in report.declarations or []:
        said = [Paragraph(each.reason), Paragraph(f"{each.dataset} and {each.other_patients_than}", quiet=True)]
        acts.append(
            Finding(Status("Declaration", "unsure"), "Two datasets hold other patients", f"by {each.declared_by}", said)
        )
    return [Heading("Corrections and declarations"), *acts] if acts else []


def _model_history(report: Report) -> list[Block]:
    def relation(each: RecordedEvaluation) -> str:
        return (
            "Of another model; shows harm in this one's trial"
            if each.on_its_trial
            else "Before or after a recalibration"
        )

    rows = [
        [
            Cell(each.evaluation, each.dataset or "In another project"),
            Cell(moment(each.unblinded_at)),
            Cell(in_words(each.verdict or "no report"), relation(each) if each.related else ""),
        ]
        for each in report.model_history or []
    ]
    columns = [Column("Evaluation", 45), Column("Unblinded", 33), Column("Verdict", 22)]
    return [Heading("Earlier evaluations of this model"), Table(columns, rows)] if rows else []
