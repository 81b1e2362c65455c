"""What a report says, in the order that a review board reads it."""

from collections.abc import Sequence

from foreseal.approval import Judgement
from foreseal.render.outline import Outline, Section
from foreseal.render.reading import Reading
from foreseal.render.sections import (
    audit,
    characteristics,
    checks,
    estimates,
    further,
    performance,
    plan,
    sample,
    series,
    sites,
    subgroups,
    trial,
    tripod,
    verdict,
)
from foreseal.render.withheld_page import withheld_outline
from foreseal.schema.evaluations import NoteView
from foreseal.schema.report import Report, WithheldLook
from foreseal.wording import moment

_SECTIONS = {
    "Claims": verdict.claims,
    "Criteria": verdict.criteria,
    "Looks": series.looks,
    "Integrity checks": checks.integrity,
    "Patient flow": sample.flow,
    "Patients": characteristics.patients,
    "Decision analysis": performance.decision,
    "Calibration and discrimination": performance.calibration,
    "Agreement and error": performance.agreement,
    "Trial": trial.trial,
    "Sites": sites.sites,
    "Subgroups": subgroups.subgroups,
    "Further analyses": further.analyses,
    "Sensitivity analyses": sample.sensitivity,
    "Plan": plan.plan,
    "Amendments": audit.amendments,
    "Timeline": audit.timeline,
    "Notes": audit.notes,
    "TRIPOD+AI items": tripod.items,
    "How to verify": audit.verifying,
    "Appendix: estimates and methods": estimates.appendix,
}


def outline_of(report: Report | WithheldLook, notes: Sequence[NoteView], judgement: Judgement | None = None) -> Outline:
    """A section with nothing to say about this kind of study is left out."""
    if isinstance(report, WithheldLook):
        return withheld_outline(report, notes, judgement)
    reading = Reading(report, notes, judgement)
    return Outline(
        kicker="Foreseal validation report",
        title=report.plan.title,
        standing=verdict.standing(reading),
        void=reading.void_because is not None,
        opening=verdict.opening(reading),
        sections=[Section(title, blocks) for title, write in _SECTIONS.items() if (blocks := write(reading))],
        footer=f"{report.evaluation}, issued {moment(report.issued_at)}",
    )
