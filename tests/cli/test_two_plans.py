"""Study files that are edited, and two of them for one model. All the patients are simulated."""

from pathlib import Path

import pytest
import yaml

from tests.client.studies import cohort, study

pytestmark = pytest.mark.system


def save(file, document):
    Path(file).write_text(yaml.safe_dump(document))


def two_studies(name):
    cohort(name).write_csv("cohort.csv")
    first, second = (study(name, bound, file="cohort.csv") | {"title": f"At {bound}"} for bound in (0.6, 0.65))
    save("first.yaml", first)
    save("second.yaml", second)
    return first


def test_a_plan_that_was_amended_by_mistake_is_got_back_as_the_advice_says(foreseal):
    first = two_studies("two plans: amended")
    foreseal("plan", "register", "first.yaml")
    assert "another title and --new-plan" in " ".join(foreseal("plan", "register", "second.yaml").err.split())
    assert "another title" in foreseal("plan", "register", "first.yaml", "--new-plan", "--json").json["error"]["detail"]
    save("first.yaml", first | {"title": "Again"})
    assert foreseal("plan", "register", "first.yaml", "--new-plan").code == 0
    assert [foreseal("run", file, "--yes").code for file in ("second.yaml", "first.yaml")] == [0, 0]


def test_an_edit_of_the_model_does_not_withdraw_its_other_plan(foreseal):
    first = two_studies("two plans: edited")
    foreseal("plan", "register", "first.yaml")
    second = foreseal("plan", "register", "second.yaml", "--new-plan", "--json").json["id"]
    Path("listed.csv").write_text("patient_id\nD1\nD2\n")
    first["model"]["development"] = {"file": "listed.csv", "patient_id": "patient_id"}
    save("first.yaml", first)
    assert second in foreseal("run", "first.yaml", "--yes", "--json").json["error"]["detail"]
    assert foreseal("plan", "show", second, "--json").json["state"] == "registered"


def test_a_study_file_that_is_mended_to_match_its_correction_is_a_rerun(foreseal):
    first = two_studies("two plans: corrected")
    save("outcome.yaml", first["dataset"]["outcome"])
    save(
        "wrong.yaml", first | {"dataset": first["dataset"] | {"outcome": first["dataset"]["outcome"] | {"event": "0"}}}
    )
    wrong = foreseal("run", "wrong.yaml", "--yes", "--json").json["evaluation"]
    corrected = foreseal("evaluation", "correct", wrong, "--outcome", "outcome.yaml", "--reason", "Swapped", "--json")
    assert foreseal("run", "first.yaml", "--yes", "--json").json["evaluation"] == corrected.json["evaluation"]
