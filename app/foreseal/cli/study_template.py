"""The study file that `foreseal init` writes.

Whatever is a judgement is left empty, so that no placeholder can be locked into a plan. A column is filled in only
where one name in the header plainly has that role, and no other column is made usable: it might hold the outcome.
"""

import json
from collections.abc import Sequence

from foreseal.schema.datasets import OutcomeKind
from foreseal.schema.matching import column_key

_USUAL_NAMES = {
    "patient_id": {"patient_id", "patientid", "patient", "subject_id", "subject", "person_id", "mrn", "id"},
    "site": {"site", "hospital", "centre", "center"},
    "prediction": {"risk", "predicted_risk", "probability", "prediction", "predicted", "pred"},
    "outcome": {"outcome", "observed", "event", "label"},
    "time": {"time", "follow_up", "followup", "time_to_event"},
    "status": {"status", "event"},
}


def study_template(kind: OutcomeKind, cohort: str | None, header: Sequence[str], schema_file: str) -> str:
    import jinja2  # only this command needs it

    columns = {role: _only(header, names) for role, names in _USUAL_NAMES.items()}
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("foreseal.cli"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["quoted"] = _quoted
    text = environment.get_template("study.yaml.j2").render(
        kind=kind, cohort=cohort, header=header, columns=columns, schema_file=schema_file
    )
    return "".join(line.rstrip() + "\n" for line in text.splitlines())


def _only(header: Sequence[str], names: set[str]) -> str | None:
    found = [name for name in header if column_key(name) in names]
    return found[0] if len(found) == 1 else None


def _quoted(text: str | None) -> str:
    """A JSON string is a YAML string, on one line, whatever it holds."""
    return json.dumps(text, ensure_ascii=not text.isprintable()) if text else ""
