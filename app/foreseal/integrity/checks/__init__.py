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
