"""The integrity checks. Each is a module, named as in the report, with a function `check(evidence) -> Finding`."""

from foreseal.integrity.checks import (
    duplicate_records,
    future_information,
    patient_overlap,
    prior_exposure,
    reference_independence,
    site_overlap,
    temporal_order,
)
from foreseal.integrity.evidence import Evidence, Finding
from foreseal.integrity.wording import Count
from foreseal.schema.report import Check
from foreseal.schema.study import Study

CHECKS = {
    module.__name__.rpartition(".")[2]: module.check
    for module in (
        patient_overlap,
        duplicate_records,
        site_overlap,
        temporal_order,
        future_information,
        reference_independence,
        prior_exposure,
    )
}


def run_checks(evidence: Evidence) -> list[Check]:
    return [check(evidence).named(name) for name, check in CHECKS.items()]


def checks_without_cohort(study: Study) -> list[Check]:
    waiting = Finding("not_checked", "The cohort has not arrived. This is checked again before unblinding.")
    known = {"reference_independence": reference_independence.declared(study)}
    return [known.get(name, waiting).named(name) for name in CHECKS]


def after_unblinding(checks: list[Check], dated_after_outcome: tuple[int, int] | None) -> list[Check]:
    """Completes the one check that has a part which needs outcomes."""
    if dated_after_outcome is None:
        return checks
    early = Count(*dated_after_outcome)
    return [
        future_information.with_outcome_dates(check, early) if check.check == "future_information" else check
        for check in checks
    ]
