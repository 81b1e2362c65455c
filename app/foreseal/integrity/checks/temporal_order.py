"""A plan that claims a later period may analyse only rows dated after every development row."""

from foreseal.integrity.evidence import NO_DEVELOPMENT_LIST, Evidence, Finding


def check(evidence: Evidence) -> Finding:
    if evidence.development is None:
        return NO_DEVELOPMENT_LIST
    ours, listed = evidence.cohort.dates, evidence.development.listed.dates
    if evidence.cohort.date is None or listed.null_count() == len(listed):
        return Finding("not_checked", "This needs a date column in both the dataset and the development list.")
    found = evidence.count((ours <= listed.max()).fill_null(False).to_numpy())
    compared = f"Compared the dates of {evidence.everyone} with the last date in the development list."
    if found.rows:
        early = f"{compared} Not after it: {found}."
        if "time" in evidence.study.plan.design.separation:
            return Finding("failed", f"{early} Validate on later rows, or drop 'time' from design.separation.", found)
        return Finding("noted", f"{early} The plan does not claim a later period.", found)
    if listed.has_nulls() or ours.filter(evidence.analysed).has_nulls():
        return Finding("not_checked", f"{compared} None is too early, but some rows have no date. Fill those in.")
    return Finding("passed", f"{compared} All are after it.", found)
