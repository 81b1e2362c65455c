"""A plan that claims new sites may analyse none that the model was developed at."""

import polars as pl

from foreseal.integrity.evidence import NO_DEVELOPMENT_LIST, Evidence, Finding
from foreseal.integrity.linkage.records import Records
from foreseal.schema.matching import level_key
from foreseal.wording import counted


def check(evidence: Evidence) -> Finding:
    if evidence.development is None:
        return NO_DEVELOPMENT_LIST
    ours, listed = _sites(evidence.cohort), _sites(evidence.development.listed)
    if ours is None or listed is None:
        return Finding("not_checked", "This needs a site column in both the dataset and the development list.")
    spellings = ours.filter(evidence.analysed).unique()
    known = {_key(site) for site in listed.drop_nulls().unique()}
    shared = [site for site in spellings.drop_nulls() if _key(site) in known]
    found = evidence.count(ours.is_in(shared).fill_null(False).to_numpy())
    compared = f"Compared the sites of {evidence.everyone} with the development list's {counted(len(known), 'site')}."
    if shared:
        overlap = f"{compared} On both sides: {counted(len(set(map(_key, shared))), 'site')}, with {found}."
        if "site" in evidence.study.plan.design.separation:
            return Finding(
                "failed", f"{overlap} Validate at other sites, or drop 'site' from design.separation.", found
            )
        return Finding("noted", f"{overlap} The plan does not claim new sites.", found)
    if spellings.has_nulls() or listed.has_nulls():
        return Finding("not_checked", f"{compared} None is shared, but some rows have no site. Fill those in.")
    return Finding("passed", f"{compared} None is on both sides.", found)


def _sites(records: Records) -> pl.Series | None:
    return None if records.site is None else records.cells.text(records.site)


def _key(site: str) -> str:
    """A spreadsheet drops a code's leading zeros."""
    return level_key(site).lstrip("0")
