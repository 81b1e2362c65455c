"""No analysed row may be a development row, or another analysed patient's, under another id."""

import numpy as np

from foreseal.integrity.evidence import NO_DEVELOPMENT_LIST, Evidence, Finding
from foreseal.integrity.wording import listing


def check(evidence: Evidence) -> Finding:
    listed = _against_development(evidence)
    if evidence.originals is None or listed.status == "failed":
        return listed
    patients = len(np.unique(evidence.originals[evidence.analysed]))
    if patients >= evidence.everyone.patients:
        return listed
    return Finding(
        "failed",
        f"The cohort's rows repeat under different ids far beyond chance, so {evidence.everyone} may be only "
        f"{patients:,}. Give each patient one id and no copied row. If they are different patients, such as twins, add "
        "a usable measurement that tells them apart. Or unblind "
        f"anyway: the shortfall is then 'overridden', which whoever relies on the report can accept. {listed.detail}",
        waivable=True,
    )


def _against_development(evidence: Evidence) -> Finding:
    overlap = evidence.development
    if overlap is None:
        return NO_DEVELOPMENT_LIST
    if not overlap.columns:
        return Finding(
            "not_checked",
            "The development list has none of the dataset's usable columns. "
            "Include the model's inputs in it to have this checked.",
        )
    found = evidence.count(overlap.by_content)
    compared = f"Compared {evidence.everyone} with the development list on {listing(overlap.columns)}."
    if not found.rows and overlap.too_coarse:
        return Finding(
            "not_checked",
            f"The development list shares only {listing(overlap.columns)} with the dataset, on which most patients "
            "cannot be told apart, so copies could hide. Include more of the usable columns to have this checked.",
        )
    if not found.rows:
        return Finding("passed", f"{compared} Rows agree no more often than chance explains.", found)
    return Finding(
        "failed",
        f"{compared} Equal to a development row under another id, far beyond chance: {found}. "
        "Find out how they got there; adding 'development' to design.exclude leaves them out. If they are other "
        "patients, withdraw the model, or erase its list if it has been evaluated, and register it without the "
        "column that misleads. Both give the shortfall 'overridden'.",
        found,
    )
