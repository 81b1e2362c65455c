"""A plan that claims new sites may analyse none that the model was developed at."""

import polars as pl

from foreseal.integrity.evidence import NO_DEVELOPMENT_LIST, Evidence, Finding
from foreseal.integrity.linkage.records import Records
from foreseal.wording import counted


def check(evidence: Evidence) -> Finding:
    if evidence.development is None:
        return NO_DEVELOPMENT_LIST
    ours, listed = evidence.cohort.sites, evidence.development.listed.sites
    if ours is None or listed is None:
        return Finding("not_checked", "This needs a site column in both the dataset and the development list.")
    analysed, known = (
        sites.unique().cast(pl.String) for sites in (ours.filter(evidence.analysed), listed.drop_nulls())
    )
    shared = analysed.filter(analysed.is_in(known.implode()))
    at_shared = ours.is_in(shared.cast(ours.dtype).implode()).fill_null(False)
    found = evidence.count(at_shared.to_numpy())
    compared = f"Compared the sites of {evidence.everyone} with the development list's {counted(len(known), 'site')}."
    if len(shared):
        overlap = f"{compared} On both sides: {counted(len(shared), 'site')}, with {found}."
        if "site" in evidence.study.plan.design.separation:
            return Finding(
                "failed", f"{overlap} Validate at other sites, or drop 'site' from design.separation.", found
            )
        return Finding("noted", f"{overlap} The plan does not claim new sites.", found)
    if analysed.has_nulls() or listed.has_nulls():
        return Finding("not_checked", f"{compared} None is shared, but some rows have no site. Fill those in.")
    if any(map(_rest_on_a_guess, (evidence.cohort, evidence.development.listed))):
        return Finding(
            "not_checked",
            f"{compared} None is shared, but the letters of some depend on an encoding that was guessed. "
            "Give format.encoding for the file that is not in UTF-8.",
        )
    return Finding("passed", f"{compared} None is on both sides.", found)


def _rest_on_a_guess(records: Records) -> bool:
    return records.site is not None and records.cells.guessed(records.site).any()
