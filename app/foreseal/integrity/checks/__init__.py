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
from foreseal.schema.report import Check, Override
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


def as_overrides(checks: list[Check]) -> list[Override]:
    """One for each check that failed and can be waived."""
    failed = (check.check for check in checks if check.waivable)
    return [Override(kind="failed_check", detail=f"The check {name} failed, perhaps innocently.") for name in failed]


def checks_without_rows(study: Study, why: str) -> list[Check]:
    """The checks from the documents alone. `why` says why the cohort's rows were not read."""
    waiting = Finding("not_checked", f"{why} This is checked again before unblinding.")
    known = {"reference_independence": reference_independence.declared(study)}
    return [known.get(name, waiting).named(name) for name in CHECKS]


def with_early_outcomes(checks: list[Check]) -> list[Check]:
    """Fails `future_information` for a dataset in which some outcome is dated before its prediction."""
    found = (
        "Some outcome in this dataset is dated before its prediction. Which one is not told while blind. Without the "
        "event, that date must be blank or the end of follow-up; if it is not, the custodian replaces the file. "
        "Otherwise 'after_outcome' in design.exclude leaves such rows out."
    )
    return [
        check.model_copy(update={"status": "failed", "waivable": None, "detail": f"{found} {check.detail}"})
        if check.check == "future_information"
        else check
        for check in checks
    ]


def after_unblinding(checks: list[Check], dated_after_outcome: tuple[int, int] | None) -> list[Check]:
    """Completes the one check that has a part which needs outcomes."""
    if dated_after_outcome is None:
        return checks
    early = Count(*dated_after_outcome)
    return [
        future_information.with_outcome_dates(check, early) if check.check == "future_information" else check
        for check in checks
    ]
