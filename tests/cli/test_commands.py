from pathlib import Path

import pytest

from foreseal.attest.keys import public_pem
from tests.attest.evidence import OTHER_KEY
from tests.client.studies import cohort, study, write_study

pytestmark = pytest.mark.system

HERE = Path()


def plans_of_study(foreseal):
    dataset = foreseal("dataset", "register", "study.yaml", "--json").json["id"]
    return foreseal("plan", "list", "--dataset", dataset, "--json").json


@pytest.mark.parametrize("answer", ["", "\n", "no\n"])
def test_run_goes_no_further_without_a_yes(foreseal, answer):
    done = foreseal("run", write_study(HERE, "unanswered"), answer=answer)
    assert done.code == 1 and "patient_overlap" in done.err and "Chance of being met" in done.err
    assert plans_of_study(foreseal) == []


def test_run_then_verify_render_and_retract(foreseal):
    done = foreseal("run", write_study(HERE, "answered"), "--json", answer="y\n")
    assert (done.code, done.json["verdict"]) == (0, "met")
    bundle, evaluation = done.json["files"]["bundle"], done.json["evaluation"]
    assert foreseal("verify", bundle).code == 0
    assert foreseal("render", bundle, "--out", "report.pdf").code == 0
    assert Path("report.pdf").read_bytes().startswith(b"%PDF")
    assert foreseal("evaluation", "note", evaluation, "retraction", "Wrong extract").code == 0
    again = foreseal("run", "study.yaml")
    assert again.code == 3 and "Verdict: retracted" in again.out
    assert "Wrong extract" in Path(done.json["files"]["page"]).read_text(encoding="utf-8")


def test_loosened_criterion_is_stopped(foreseal):
    assert foreseal("run", write_study(HERE, "loosened", at_least=0.99), "--yes").code == 3
    stopped = foreseal("run", write_study(HERE, "loosened"), "--yes", "--json")
    assert (stopped.code, stopped.json["error"]["code"], len(plans_of_study(foreseal))) == (1, "not_independent", 1)
    accepted = foreseal("run", "study.yaml", "--yes", "--accept-not-independent", "--json")
    assert (accepted.code, accepted.json["verdict"]) == (3, "not_independent")


def test_rival_registered_in_advance_is_not_stopped(foreseal):
    first = write_study(HERE, "rivals").rename("first.yaml")
    predictor = {"kind": "regression", "link": "logit", "intercept": 0.3, "coefficients": {"marker": 0.5}}
    second = write_study(
        HERE, "rivals", model={"name": "rival", "version": 1, "predictor": predictor}, predictions=None
    )
    assert foreseal("plan", "register", second).code == 0
    assert [foreseal("run", file, "--yes").code for file in (first, second)] == [0, 0]


def test_step_by_step(foreseal):
    analyst = foreseal("principal", "add", "Stepwise analyst", "--role", "analyst", "--json").json
    Path("token").write_text(analyst["token"] + "\n")
    as_analyst = ["--token-file", "token", "--json"]
    dataset = foreseal("dataset", "register", write_study(HERE, "steps"), "--json").json["id"]
    plan = foreseal("plan", "register", write_study(HERE, "steps", 0.99, dataset=dataset), *as_analyst).json
    write_study(HERE, "steps", dataset=dataset)
    amended = foreseal("plan", "amend", plan["id"], "study.yaml", "--reason", "A typing error", *as_analyst).json
    start = ["evaluation", "start", plan["id"], *as_analyst]
    assert foreseal(*start, "--yes").json["error"]["code"] == "forbidden"
    grant = foreseal("grant", "add", dataset, analyst["id"], "--plan-digest", amended["digest"], "--json").json
    assert foreseal(*start, answer="n\n").code == 1
    report = foreseal(*start, answer="yes\n").json
    assert (report["verdict"], report["plan_version"]) == ("met", 2)
    assert (
        foreseal("plan", "withdraw", plan["id"], "--reason", "Late", *as_analyst).json["error"]["code"] == "plan_locked"
    )

    known = {"model": plan["plan"]["model"], "dataset": dataset, "plan": plan["id"], "evaluation": report["evaluation"]}
    for noun, identifier in known.items():
        assert identifier in foreseal(noun, "show", identifier).out
        assert identifier in foreseal(noun, "list").out
    assert foreseal("grant", "revoke", dataset, grant["id"]).code == 0
    assert foreseal("grant", "list", dataset, "--json").json[0]["revoked"]
    assert foreseal("dataset", "erase", dataset, "--reason", "Done").code == 1
    assert "erased" in foreseal("dataset", "erase", dataset, "--reason", "Done", "--yes").out
    assert foreseal("evaluation", "report", report["evaluation"]).code == 0
    assert foreseal("principal", "revoke", analyst["id"]).code == 0
    assert foreseal("principal", "me", *as_analyst).json["error"]["code"] == "unauthenticated"


def test_start_stops_at_a_certain_shortfall_as_run_does(foreseal):
    plan = foreseal("plan", "register", write_study(HERE, "started"), "--json").json["id"]
    Path("ours.yaml").write_text("name: Ours\ncriteria: [{metric: auroc, at_least: 0.7}]\n")
    start = ["evaluation", "start", plan, "--yes", "--json", "--standard", "ours.yaml"]
    assert foreseal(*start, "--accept-not-independent").json["error"]["code"] == "not_approvable"
    assert foreseal(*start, "--accept-shortfalls").json["verdict"] == "met"


def test_withdraw_a_plan_and_erase_a_development_list(foreseal):
    Path("development.csv").write_text("patient_id\nWithdrawn1\nWithdrawn2\n")
    model = study("withdrawn")["model"] | {"development": {"file": "development.csv", "patient_id": "patient_id"}}
    plan = foreseal("plan", "register", write_study(HERE, "withdrawn", model=model), "--json").json
    assert foreseal("model", "register", "study.yaml", "--json").json["id"] == plan["plan"]["model"]
    assert "withdrawn" in foreseal("plan", "withdraw", plan["id"], "--reason", "No funding").out
    assert foreseal("evaluation", "start", plan["id"], "--yes", "--json").json["error"]["code"] == "plan_withdrawn"
    erased = foreseal("model", "erase", plan["plan"]["model"], "--reason", "Asked to", "--json", answer="y\n")
    assert erased.json["development_erased"]


def test_audit_against_a_checkpoint_or_a_receipt(foreseal):
    first = foreseal("audit", "--save", "head", "--json").json
    Path("receipt.json").write_text(foreseal("plan", "register", write_study(HERE, "audited"), "--json").out)
    assert foreseal("audit", "head", "--save", "head", "--json").json["size"] > first["size"]
    assert foreseal("audit", "receipt.json").code == 0
    Path("head").write_bytes(damaged := Path("head").read_bytes().replace(b"\n", b"\n1", 1))
    assert (foreseal("audit", "head", "--save", "head").code, Path("head").read_bytes()) == (1, damaged)


def test_pin_never_replaces_a_key(foreseal):
    assert foreseal("pin").code == 0
    Path("foreseal.pem").write_text(other := public_pem(OTHER_KEY.public_key()))
    assert (foreseal("pin").code, Path("foreseal.pem").read_text()) == (1, other)


def test_planning(foreseal):
    Path("size.yaml").write_text(
        "{prevalence: 0.43, auroc: 0.77, risks: {beta: [1.33, 1.75]}, widths: {oe_ratio: 0.22}}"
    )
    assert foreseal("sample-size", "size.yaml", "--json").json["patients"] == 423  # Riley and others, 2021
    assert "delta_net_benefit" in foreseal("metrics").out


def test_run_stops_at_a_certain_shortfall_and_freezes_nothing(foreseal):
    weak = [study("")["criteria"][0] | {"rule": "point"}]
    stopped = foreseal("run", write_study(HERE, "weak", criteria=weak), "--yes")
    assert stopped.code == 3 and "weak_criteria" in stopped.err and plans_of_study(foreseal) == []
    assert "weak" not in [model["name"] for model in foreseal("model", "list", "--json").json]
    done = foreseal("run", "study.yaml", "--yes", "--accept-shortfalls", "--json")
    assert (done.code, done.json["verdict"], done.json["approved"]) == (3, "met", False)


def test_an_edited_study_amends_its_waiting_plan_and_replaces_its_unused_model(foreseal):
    wrong = study("edited")["model"] | {"predictor": {"kind": "external", "sha256": "0" * 64}}
    assert foreseal("plan", "register", write_study(HERE, "edited", model=wrong)).code == 0
    first = foreseal("plan", "register", write_study(HERE, "edited", 0.99), "--json").json
    done = foreseal("run", write_study(HERE, "edited"), "--yes", "--json")
    assert (done.code, done.json["plan"], done.json["plan_version"], done.json["rivals"]) == (0, first["id"], 2, 1)
    assert (
        foreseal("run", write_study(HERE, "edited", model=wrong), "--yes", "--json").json["error"]["code"] == "conflict"
    )


def test_approved_follows_the_models_record(foreseal):
    sha256 = study("deployed")["model"]["predictor"]["sha256"]
    assert foreseal("approved", "--model-sha256", sha256).code == 3
    evaluation = foreseal("run", write_study(HERE, "deployed"), "--yes", "--json").json["evaluation"]
    assert foreseal("approved", "--model-sha256", sha256.upper(), "--json").json["evaluation"] == evaluation
    Path("outcome.yaml").write_text("{name: event, kind: binary, column: outcome, event: 0}")
    assert foreseal("evaluation", "correct", evaluation, "--outcome", "outcome.yaml", "--reason", "Swapped").code == 3
    refused = foreseal("approved", "--model-sha256", sha256)
    assert refused.code == 3 and "corrected" in refused.out and foreseal("audit").code == 0


def test_run_never_unblinds_a_waiting_copy_of_an_evaluated_study_unasked(foreseal):
    original = write_study(HERE, "copied").rename("original.yaml")
    cohort("copied").reverse().write_csv("reversed.csv")
    copy = write_study(HERE, "copied", dataset=study("copied", file="reversed.csv")["dataset"])
    first = foreseal("run", original, "--yes", "--json").json["evaluation"]
    waiting = foreseal("plan", "register", copy, "--json").json["id"]
    assert foreseal("run", copy, "--accept-not-independent", "--json").json["evaluation"] == first
    assert foreseal("plan", "show", waiting, "--json").json["state"] == "registered"
