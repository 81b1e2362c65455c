"""A plan that claims a later period may analyse only rows dated after every development row."""

from datetime import timedelta

from foreseal.integrity.evidence import NO_DEVELOPMENT_LIST, Evidence, Finding

_FURTHEST_FROM_UTC = timedelta(hours=14)


def check(evidence: Evidence) -> Finding:
    if evidence.development is None:
        return NO_DEVELOPMENT_LIST
    cohort, development = evidence.cohort, evidence.development.listed
    ours, listed = cohort.dates, development.dates
    if cohort.date is None or development.date is None or listed.null_count() == len(listed):
        return Finding("not_checked", "This needs a date column in both the dataset and the development list.")
    same_clock = cohort.cells.has_zone(cohort.date) == development.cells.has_zone(development.date)
    doubt = timedelta(0) if same_clock else _FURTHEST_FROM_UTC
    found = evidence.count((ours + doubt <= listed.max()).fill_null(False).to_numpy())
    compared = f"Compared the dates of {evidence.everyone} with the last date in the development list."
    if found.rows:
        early = f"{compared} Not after it: {found}."
        if "time" in evidence.study.plan.design.separation:
            return Finding("failed", f"{early} Validate on later rows, or drop 'time' from design.separation.", found)
        return Finding("noted", f"{early} The plan does not claim a later period.", found)
    if listed.has_nulls() or ours.filter(evidence.analysed).has_nulls():
        return Finding("not_checked", f"{compared} None is too early, but some rows have no date. Fill those in.")
    if (ours.filter(evidence.analysed) - doubt <= listed.max()).any():
        return Finding(
            "not_checked",
            f"{compared} Some are within hours of it, and only one of the two files has a time zone. "
            "Give format.time_zone for the other.",
        )
    return Finding("passed", f"{compared} All are after it.", found)
