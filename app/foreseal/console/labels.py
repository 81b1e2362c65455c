"""What the forms call the documents' fields. A refusal names a field by its path, which is put in these words too."""

import re

LABELS = {
    "id_namespace": "Whose ids these are",
    "min_group_size": "Smallest group that a report may name",
    "attempts": "Attempts at this holdout",
    "columns.patient_id": "Column with the patient's id",
    "columns.site": "Column with the site",
    "columns.date": "Column with the date of the prediction",
    "columns.usable": "Columns that models and plans may use",
    "columns.record_id": "Column that tells one patient's rows apart",
    "columns.ids_per_site": "Each site numbers its own patients",
    "columns.trial.column": "Column with each patient's arm",
    "columns.trial.cluster": "Column with the randomised cluster",
    "columns.trial.model_arm": "Value for the model's arm",
    "columns.trial.comparator_arm": "Value for the comparator's arm",
    "columns.trial.better": "A better outcome is",
    "columns.trial.model_sha256": "Identity of the model that was tried",
    "columns.trial": "If this is a randomised trial",
    "outcome.name": "Name of the outcome",
    "outcome.column": "Column with the outcome",
    "outcome.event": "Value that means the event",
    "outcome.non_event": "Value that means no event",
    "outcome.censored": "Value that means censored",
    "outcome.competing": "Value that means a competing event",
    "outcome.time": "Column with the time of follow-up",
    "outcome.date": "Column with the outcome's date",
    "format.date_order": "Order in dates",
    "format.decimal_mark": "Decimal mark",
    "format.missing": "Marks for a missing value",
    "format.time_zone": "Time zone",
    "format.sheet": "Sheet of the workbook",
    "format.encoding": "Encoding of the text",
    "expires_at": "Last day",
    "other_patients_than": "Id of the dataset or evaluation that the check names",
    "signoffs": "Reviewers who must approve",
    "least_events": "Fewest patients with the event",
    "url": "Address",
}

# A path with a point or an underscore is no English word. Any other counts only before a colon.
_PATH = re.compile(r"(?<![\w.'])(?:[a-z]+(?:[._][a-z]+)+|[a-z]+(?=:))")
_CRITERION = re.compile(r"\bcriteria\[(\d+)\](?:\.(\w+))?")


def in_the_forms_words(refusal: str) -> str:
    def field(path: re.Match[str]) -> str:
        return f"“{LABELS[path[0]]}”" if path[0] in LABELS else path[0]

    def criterion(path: re.Match[str]) -> str:
        return f"Criterion {int(path[1]) + 1}" + (f", {path[2].replace('_', ' ')}" if path[2] else "")

    return _PATH.sub(field, _CRITERION.sub(criterion, refusal))
