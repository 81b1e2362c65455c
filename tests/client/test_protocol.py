import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from foreseal import Client
from foreseal.schema.errors import (
    BadData,
    Forbidden,
    Invalid,
    NotAuthentic,
    NotFound,
    PlanChanged,
    PlanLocked,
    Unauthenticated,
)
from tests.attest.evidence import OTHER_KEY
from tests.client.studies import cohort, pinned_client, study


@pytest.mark.parametrize("form", ["polars", "pandas", "path", "upload"])
def test_any_table_gives_a_verified_report(client, name, form, tmp_path):
    frame = cohort(name)
    frame.write_csv(tmp_path / "cohort.csv")
    file = {
        "polars": lambda: frame,
        "pandas": lambda: pd.DataFrame(frame.to_dict(as_series=False)).set_index("patient_id"),
        "path": lambda: str(tmp_path / "cohort.csv"),
        "upload": lambda: client.upload(tmp_path / "cohort.csv"),
    }[form]()
    verified = client.run(study(name, file=file))
    assert verified.met
    assert verified.result("auroc").estimate == pytest.approx(roc_auc_score(frame["outcome"], frame["risk"]))


def test_run_twice_then_retract(client, name):
    first = client.run(study(name))
    assert client.run(study(name)).bundle.envelope == first.bundle.envelope
    client.add_note(first.report.evaluation, "retraction", "The wrong extract was used")
    again = client.run(study(name))
    assert (again.report, again.verdict, again.met) == (first.report, "retracted", False)
    with pytest.raises(PlanLocked):
        client.amend(first.report.plan_id, study(name, at_least=0.55), "Too late")


def test_an_evaluation_is_judged_by_the_clients_own_standard(client, server, name):
    report = client.run(study(name)).report
    with pinned_client(server, standard={"name": "Ours", "least_events": 10_000}) as strict:
        for view in (strict.evaluation(report.evaluation), strict.wait(report.evaluation)):
            assert (view.approved, [each.code for each in view.shortfalls]) == (False, ["standard"])
        listed = [len([*each.evaluations(plan=report.plan_id, approved=True)]) for each in (client, strict)]
        assert listed == [1, 0] and any(strict.evaluations(plan=report.plan_id, approved="false"))


def test_result_defaults_to_the_plans_threshold(client, name):
    document = study(name)
    document["decision"]["thresholds"] = [0.1, 0.3]
    verified = client.run(document)
    assert verified.result("net_benefit").threshold == 0.2
    assert verified.result("net_benefit", threshold=0.3).threshold == 0.3
    with pytest.raises(NotFound):
        verified.result("net_benefit", threshold=0.4)


def test_old_text_is_not_judged_by_amended_criteria(client, name):
    strict = client.register_plan(study(name, at_least=0.99))
    client.amend(strict.id, study(name, at_least=0.6), "Easier")
    with pytest.raises(PlanChanged):
        client.run(study(name, at_least=0.99))
    with pytest.raises(PlanChanged):
        client.evaluate(strict)
    assert client.dataset(strict.plan.dataset).state == "sealed"


@pytest.mark.parametrize(("keys", "error"), [([], Invalid), ([OTHER_KEY.public_key()], NotAuthentic)])
def test_nothing_is_unblinded_without_the_right_key(server, client, name, keys, error):
    plan = client.register_plan(study(name))
    with Client(server.url, server.token, keys=keys) as unpinned, pytest.raises(error):
        unpinned.evaluate(plan)
    assert client.dataset(plan.plan.dataset).state == "sealed"


def test_faulty_study_sends_nothing(client, name):
    before = client.checkpoint()
    with pytest.raises(Invalid, match="criteria"):
        client.run(study(name) | {"criteria": []})
    assert client.checkpoint() == before


def test_refusal_keeps_its_class_and_cause(client, name):
    with pytest.raises(BadData, match="marker"):
        client.run(study(name, file=cohort(name).drop("marker")))


def test_comparator_model_and_own_predictions_written_in_place(client, name):
    document, frame = study(name), cohort(name)
    document["dataset"]["file"] = frame
    predictor = {"kind": "regression", "link": "logit", "intercept": 0.0, "coefficients": {"marker": 1.0}}
    document["decision"]["comparator"] = {"model": {"name": name, "version": "old", "predictor": predictor}}
    document["predictions"] |= {"file": frame.select("patient_id", mine="risk"), "column": "mine"}
    assert client.run(document).result("decisions_changed").estimate == 0


def test_prospective_study_with_two_people(server, client, name):
    people = [client.add_principal(f"{name} {role}", [role]) for role in ("custodian", "analyst")]
    document, frame = study(name), cohort(name)
    with (
        pinned_client(server, token=people[0].token) as custodian,
        pinned_client(server, token=people[1].token) as analyst,
    ):
        dataset = custodian.register_dataset(document["dataset"] | {"file": None, "outcomes_follow": True})
        plan = analyst.register_plan(document | {"dataset": dataset.id})
        custodian.attach(dataset.id, "cohort", frame.drop("outcome"))
        custodian.attach(dataset.id, "outcomes", frame.select("patient_id", "outcome"))
        custodian.revoke_grant(dataset.id, custodian.grant(dataset.id, people[1].id).id)
        with pytest.raises(Forbidden):
            analyst.evaluate(plan)
        custodian.grant(dataset.id, people[1].id, plan_digest=plan.digest)
        verified = analyst.evaluate(plan)
        assert verified.report.blinding.model_dump() == {"outcomes_after_plan": True, "separate_custodian": True}
        assert custodian.erase_dataset(dataset.id, "Consent withdrawn").state == "erased"
        assert analyst.report(verified.report.evaluation).report == verified.report
        client.replace_token(people[1].id)
        with pytest.raises(Unauthenticated):
            analyst.me()


def test_audit_pages_through_the_whole_log(client, name, monkeypatch):
    monkeypatch.setattr("foreseal.client.transport._PAGE_SIZE", 5)
    before = client.audit()
    client.run(study(name))
    after = client.audit(before.checkpoint)
    assert sum(after.replay.entries.values()) == after.head.size
    assert after.replay.entries["report_issued"] == before.replay.entries.get("report_issued", 0) + 1
