"""No analysed patient may be in the development list, whatever the plan claims."""

from foreseal.integrity.evidence import NO_DEVELOPMENT_LIST, Evidence, Finding
from foreseal.wording import counted


def check(evidence: Evidence) -> Finding:
    overlap = evidence.development
    if overlap is None:
        return NO_DEVELOPMENT_LIST
    if not overlap.comparable_ids:
        return Finding(
            "not_checked",
            f"The development list's ids belong to '{overlap.listed.namespace}' and the dataset's to "
            f"'{overlap.cohort.namespace}', so equal ids would not mean one patient.",
        )
    found = evidence.count(overlap.by_id)
    compared = (
        f"Compared the ids of {evidence.everyone} with the development list's "
        f"{counted(overlap.listed.cells.height, 'row')}, regardless of case, spaces, leading zeros and number format."
    )
    if found.rows and not evidence.count(overlap.cohort.shares_id_with(overlap.listed)).rows:
        compared += (
            " One file holds them under the heading of the other's ids, although it declares another column. If that "
            "is another numbering, register the cohort with another heading."
            if overlap.by_other_column.any()
            else " The two files write ids in different forms, so they were matched by their digits."
        )
    if overlap.cohort.cells.id_site and overlap.listed.site is not None:
        compared += " The dataset says that each site numbers its own patients, so an id counts only at the same site."
    if not found.rows and (doubtful := evidence.count(overlap.under_another_site)).rows:
        doubt = f"{compared} The list has the same id under a site that the dataset does not name for {doubtful}"
        if overlap.columns and not overlap.too_coarse:
            return Finding("passed", f"{doubt}. If it is one site, duplicate_records finds their rows.", found)
        return Finding(
            "not_checked",
            f"{doubt}, and nothing shows that it is another site. If it is the same one, name it alike in both files. "
            "Otherwise include the model's inputs in the list, so that the rows can be compared.",
        )
    if not found.rows:
        return Finding("passed", f"{compared} None is on both sides.", found)
    remedy = "Add 'development' to design.exclude, or validate on other patients. " + (
        "If they are other patients with the same ids, the custodian can declare that."
        if overlap.is_dataset
        else "If the list is wrong, or its ids are another source's, withdraw the model and register it with the right "
        "list or id_namespace. If it has been evaluated, erase its list instead. Both give the shortfall 'overridden'."
    )
    if overlap.cohort.cells.id_site and overlap.listed.site is None:
        remedy = (
            "Each site numbers its own patients, but the list does not say where its patients are from. "
            "Name that column in development.site, or add 'development' to design.exclude."
        )
    return Finding("failed", f"{compared} On both sides: {found}. {remedy}", found)
