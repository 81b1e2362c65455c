"""What to say of a report in which a criterion was decided by something that made the event rarer or commoner."""

from foreseal.approval.dossier import Dossier
from foreseal.schema.findings import Distortion

_CHECK_THE_PART = (
    "Check that its outcomes were linked, and that it holds all of its patients and not the cases alone. If not, the "
    "custodian corrects or retracts the report."
)
_DISTORTIONS: dict[Distortion, tuple[str, str]] = {
    "exclusions": (
        "The development or exposed patients who were left out have clearly another share of events",
        "Validate on a cohort from which no such sample was taken, or give the plan the population's "
        "design.prevalence before its look.",
    ),
    "weights": (
        "The weights look like sampling fractions, and make the event commoner",
        "A weight is the inverse of a sampling fraction. The custodian retracts this report and registers those.",
    ),
    "site": ("Some site has far fewer or far more events than like patients elsewhere", _CHECK_THE_PART),
    "batch": ("Some batch has far fewer or far more events than like patients in the others", _CHECK_THE_PART),
    "period": ("Some period has far fewer or far more events than like patients at other times", _CHECK_THE_PART),
}


def causes_and_remedies(dossier: Dossier) -> list[tuple[str, str]]:
    return [_DISTORTIONS[each] for each in (dossier.report and dossier.report.distortions) or []]
