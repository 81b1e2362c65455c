import json
from pathlib import Path

import pytest

from foreseal.client.study import study_schema
from foreseal.client.study_file import read_yaml
from tests.client.studies import cohort

ANSWERS = {
    "artifact": "cohort.csv",
    "file": "development.csv",
    "patient_id": "patient_id",
    "kind": "follow_up",
    "independent_of_model": True,
    "scale": "probability",
    "comparator": "treat_all",
    "threshold": 0.2,
    "at_least": 0.5,
    "at_most": 2.0,
    "event": "1",
    "censored": "0",
}


def filled(part, name, key=None):
    if isinstance(part, dict):
        return {field: filled(value, name, field) for field, value in part.items()}
    if isinstance(part, list):
        return [filled(item, name, key) for item in part]
    return ANSWERS.get(key, name) if part is None else part


@pytest.mark.parametrize("kind", ["binary", "continuous", "time_to_event"])
def test_draft_is_refused_until_filled_in_and_then_sound(foreseal, kind):
    frame = cohort(f"init {kind}")
    frame.with_columns(status="outcome", time=frame["marker"].abs() + 0.1).write_csv("cohort.csv")
    Path("development.csv").write_text("patient_id\nD1\nD2\n")
    assert foreseal("init", "cohort.csv", "--outcome", kind).code == 0
    refused = foreseal("plan", "preview", "study.yaml")
    assert refused.code == 1 and "context.action: it needs a value" in refused.err

    document = filled(read_yaml(Path("study.yaml")), f"init {kind}")
    if kind == "time_to_event":
        document["design"]["horizon"] = 1.0
    Path("study.yaml").write_text(json.dumps(document))
    previewed = foreseal("plan", "preview", "study.yaml")
    assert previewed.code == 0, previewed.err


def test_header_is_used_and_no_other_column_is_made_usable(offline):
    Path("data").mkdir()
    Path("data/ward.csv").write_text('Patient ID;Risk;Outcome;"died: #30d\nx: 1"\nP1;0,2;1;1\n')
    assert offline("init", "data/ward.csv", "--out", "data/study.yaml").code == 0
    dataset = read_yaml(Path("data/study.yaml"))["dataset"]
    assert (dataset["file"], dataset["outcome"]["column"]) == ("ward.csv", "Outcome")
    assert dataset["columns"] == {"patient_id": "Patient ID", "usable": ["Risk"]}
    assert json.loads(Path("data/study.schema.json").read_text()) == study_schema()


def test_existing_study_is_never_overwritten(offline):
    assert offline("init").code == 0
    Path("study.yaml").write_text("title: Mine")
    assert (offline("init").code, Path("study.yaml").read_text()) == (1, "title: Mine")
