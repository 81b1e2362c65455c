"""From the fields of the longer forms to the documents that the API takes. The documents' own checks judge them."""

from itertools import zip_longest
from typing import Any

from foreseal.console.forms import Fields, checked
from foreseal.schema.datasets import Dataset
from foreseal.schema.listing import DEFAULT_PROJECT
from foreseal.schema.standards import Standard

_BOUNDS = ("at_least", "at_most", "threshold")


def outcome_from(form: Fields, kind: str) -> dict[str, Any]:
    events = form.every("event")
    event = {"event": events[0] if len(events) == 1 else events} if events else {}
    outcome: dict[str, Any] = {"kind": kind, "name": form.text("outcome_name")}
    if kind == "time_to_event":
        follow_up = {"status": form.text("column"), "competing": form.every("competing")}
        return outcome | event | follow_up | form.given("time", "censored", "unit")
    if date := form.text("outcome_date"):
        outcome["date"] = date
    if kind == "binary":
        return outcome | event | form.given("column", "non_event")
    return outcome | form.given("column", "unit")


def format_from(form: Fields) -> dict[str, Any]:
    marks = [mark.strip() for mark in form.text("missing").split(",") if mark.strip()]
    missing = {"missing": marks} if marks else {}
    return {**form.given("date_order", "decimal_mark", "sheet", "encoding", "time_zone"), **missing}


def dataset_from(form: Fields, file: str, kind: str, *, outcomes_follow: bool) -> Dataset:
    columns: dict[str, Any] = {"usable": form.every("usable")}
    columns |= form.given("patient_id", "record_id", "site", "date")
    if trial := form.given("arm_column", "model_arm", "comparator_arm", "better", "cluster", "model_sha256"):
        columns["trial"] = {"column": trial.pop("arm_column", ""), "randomised": True, **trial}
    if per_site := form.text("ids_per_site"):
        columns["ids_per_site"] = per_site == "true"
    document = {
        **form.given("name", "id_namespace"),
        "project": None if form.text("project") in ("", DEFAULT_PROJECT) else form.text("project"),
        **form.numbers("min_group_size", "attempts"),
        "file": file,
        "outcomes_follow": outcomes_follow,
        "columns": columns,
        "outcome": outcome_from(form, kind),
        "format": format_from(form),
    }
    return checked(Dataset, document)


def standard_from(form: Fields, before: Standard | None) -> Standard:
    """The form has no field for `settings`, so those stay as they were."""
    rows = zip_longest(*map(form.getlist, ("metric", *_BOUNDS)), fillvalue="")
    criteria = [Fields(list(zip(("metric", *_BOUNDS), row, strict=True))) for row in rows if "".join(row).strip()]
    document: dict[str, Any] = {
        **form.given("name"),
        **form.numbers("least_events", "signoffs"),
        **{name: form.every(name) or None for name in ("claims", "checks", "accept")},
        **dict.fromkeys(form.every("demands"), True),
        "criteria": [{**row.given("metric"), **row.numbers(*_BOUNDS)} for row in criteria] or None,
        "settings": before and before.settings,
    }
    return checked(Standard, document)
