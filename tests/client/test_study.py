import hashlib
import json
import shutil
import subprocess
from pathlib import Path

import jsonschema_rs
import pandas as pd
import pytest

from foreseal import load_study
from foreseal.client.sources import artifact_sha256, as_source
from foreseal.client.study import LocalModel, Study, parse, study_schema
from foreseal.client.study_file import read_yaml
from foreseal.schema.errors import Invalid
from tests.client.studies import study, write_study

ROOT = Path(__file__).parents[2]


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "file.yaml").write_text(text, encoding=encoding)
    return read_yaml(tmp_path / "file.yaml")


def test_published_schema_is_fresh():
    published = json.loads((ROOT / "docs" / "study.schema.json").read_bytes())
    assert published == study_schema(), "run: foreseal schema > docs/study.schema.json"


@pytest.mark.parametrize("path", ["examples/current_care/study.yaml", "app/foreseal/cli/demo/study.yaml"])
def test_schema_accepts_our_studies_and_catches_a_misspelling(path):
    document = json.loads(json.dumps(read_yaml(ROOT / path)))
    assert jsonschema_rs.is_valid(study_schema(), document)
    document["decision"]["treshold"] = 0.2
    assert not jsonschema_rs.is_valid(study_schema(), document)


@pytest.mark.parametrize(
    ("written", "meant"),
    [("Yes", "Yes"), ("no", "no"), ("007", "007"), ("1:30", "1:30"), ("2024-01-02", "2024-01-02"), ("1e-3", 0.001)],
)
def test_yaml_value_is_what_its_author_meant(tmp_path, written, meant):
    assert read(tmp_path, f"value: {written}") == {"value": meant}


def test_version_keeps_its_spelling(tmp_path):
    document = read(tmp_path, "{name: m, version: 1.10, predictor: {kind: regression, link: log, intercept: 1.10}}")
    model = parse(LocalModel, document)
    assert (model.version, model.predictor.intercept) == ("1.10", 1.1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_file_saved_on_windows(tmp_path, encoding):
    assert read(tmp_path, "title: Zürich\r\n", encoding) == {"title": "Zürich"}


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("criteria: [a]\ncriteria: [b]", "'criteria' is given twice"),
        ("title: a: b", "line 1"),
        ("title: !!python/name:math.pi", "not valid YAML"),
        ("", "must hold fields"),
        ("[" * 5000, "not valid YAML"),
    ],
    ids=["repeat", "syntax", "python_tag", "empty", "deep"],
)
def test_bad_yaml(tmp_path, text, fault):
    with pytest.raises(Invalid, match=fault):
        read(tmp_path, text)


def test_every_fault_is_named_by_its_field():
    document = study("faults", file="absent.csv")
    document["decision"]["comparator"] = {"colum": "care"}
    document["title"] = document["dataset"]["outcome"]["event"] = None
    with pytest.raises(Invalid) as caught:
        parse(Study, document)
    fields = [line.partition(":")[0] for line in str(caught.value).splitlines()]
    assert fields == [
        "title",
        "dataset.file",
        "dataset.outcome.event",
        "decision.comparator.column",
        "decision.comparator.colum",
    ]


def test_paths_are_relative_to_the_study_file(tmp_path):
    with load_study(write_study(tmp_path, "relative")).dataset.file.open() as file:
        assert file.read() == (tmp_path / "cohort.csv").read_bytes()


@pytest.mark.parametrize(
    ("reshape", "header"),
    [
        (lambda f: f, "id,risk"),
        (lambda f: f.set_index("id"), "id,risk"),
        (lambda f: f.set_index("id", drop=False), "id,risk"),
    ],
)
def test_pandas_index_is_kept_only_if_it_is_data(reshape, header):
    frame = pd.DataFrame({"id": ["007"], "risk": [0.1 + 0.2]})
    assert as_source(reshape(frame)).open().read().decode() == f"{header}\n007,0.30000000000000004\n"


@pytest.mark.skipif(not shutil.which("sha256sum"), reason="sha256sum is not on PATH")
def test_folder_digest_can_be_made_with_sha256sum(tmp_path):
    names = ["B", "a.txt", "a/weights"]
    (tmp_path / "a").mkdir()
    for name in names:
        (tmp_path / name).write_text(name)
    listing = subprocess.run(["sha256sum", *names], cwd=tmp_path, capture_output=True, check=True).stdout
    assert artifact_sha256(tmp_path) == hashlib.sha256(listing).hexdigest()


def test_folder_digest_leaves_nothing_out(tmp_path):
    with pytest.raises(Invalid, match="no file"):
        artifact_sha256(tmp_path)
    (tmp_path / "config").write_text("x")
    (tmp_path / "weights").symlink_to(ROOT / "docs")
    with pytest.raises(Invalid, match="links to a folder"):
        artifact_sha256(tmp_path)
