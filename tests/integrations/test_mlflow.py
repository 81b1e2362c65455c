"""The gate, between a real MLflow server and a real Foreseal server, both on loopback."""

import hashlib
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import nullcontext, suppress
from pathlib import Path

import httpx
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from sklearn.metrics import roc_auc_score

from foreseal.client.onnx_file import served_onnx
from foreseal.client.study import LocalExternal
from foreseal.client.weights import frozen_external
from foreseal.integrations.mlflow import Gate
from foreseal.integrations.mlflow_version import MlflowClient, download_artifacts
from foreseal.schema.errors import BadModel, NotAuthentic
from tests.client.studies import cohort, pinned_client, write_study

pytestmark = pytest.mark.system

ONNX = {"model": {"predictor": {"kind": "onnx", "inputs": ["marker"]}}, "predictions": None}
EXTERNAL = {"model": {"predictor": {"kind": "external"}}}
QUIET = {
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}


@pytest.fixture(scope="module")
def tracking_uri(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlflow")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(
            [*command, "--backend-store-uri", "sqlite:///mlflow.db"],
            cwd=folder,
            env=os.environ | QUIET,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        uri, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 180
        while not answers(uri):
            assert process.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()
            time.sleep(0.2)
        yield uri
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def answers(uri):
    with suppress(httpx.TransportError):
        return httpx.get(f"{uri}/health", trust_env=False).is_success
    return False


@pytest.fixture
def mlflow(tracking_uri, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri)
    return MlflowClient(tracking_uri)


def save_onnx(folder, slope, **options):
    """Laid out as MLflow's ONNX flavour is, with the weights in a second file if `options` ask for that."""
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "w"], ["logit"]), helper.make_node("Sigmoid", ["logit"], ["risk"])],
        "risk",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, 1])],
        [helper.make_tensor_value_info("risk", TensorProto.FLOAT, [None, 1])],
        [numpy_helper.from_array(np.float32([[slope]]), "w")],
    )
    folder.mkdir()
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    onnx.save(model, folder / "model.onnx", size_threshold=0, location="model.onnx.data", **options)
    return folder


def register(mlflow, name, *folders):
    mlflow.create_registered_model(name)
    for folder in folders:
        run = mlflow.create_run("0").info
        mlflow.log_artifacts(run.run_id, str(folder), "model")
        mlflow.create_model_version(name, f"runs:/{run.run_id}/model", run.run_id)
    return run.run_id


def gate(foreseal, name, version):
    options = ["--model", name, "--version", version, "--alias", "validated", "--yes", "--json"]
    return foreseal("mlflow", "gate", "study.yaml", *options)


def digest(foreseal, name, version, kind):
    return foreseal("mlflow", "digest", "--model", name, "--version", version, "--kind", kind).out.strip()


def test_alias_moves_only_on_met(foreseal, mlflow, tmp_path):
    versions = [save_onnx(tmp_path / f"{slope}", slope, save_as_external_data=True) for slope in (1, -1)]
    assert (versions[0] / "model.onnx").read_bytes() == (versions[1] / "model.onnx").read_bytes()
    register(mlflow, "gated", *versions)

    write_study(tmp_path, "gate: first cohort", **ONNX)
    passed = gate(foreseal, "gated", 1)
    assert passed.code == 0, passed.err
    assert gate(foreseal, "gated", 1).json["evaluation"] == passed.json["evaluation"]
    assert gate(foreseal, "gated", 2).json["error"]["code"] == "not_independent"
    write_study(tmp_path, "gate: second cohort", **ONNX)
    locked = foreseal("mlflow", "register", "study.yaml", "--model", "gated", "--version", 2, "--json").json
    failed = gate(foreseal, "gated", 2)
    assert (failed.code, failed.json["plan"], failed.json["alias"]) == (3, locked["id"], "unchanged")

    assert {alias: str(version) for alias, version in mlflow.get_registered_model("gated").aliases.items()} == {
        "validated": "1"
    }
    assert mlflow.get_model_version("gated", "2").tags["foreseal.verdict"] == "not_met"
    run_id = mlflow.get_model_version("gated", "1").tags["foreseal.run_id"]
    assert "report.html" in [file.path for file in mlflow.list_artifacts(run_id)]
    bundle = mlflow.download_artifacts(run_id, "bundle.json", str(tmp_path))
    codes = [foreseal("verify", bundle, "--model-sha256", digest(foreseal, "gated", v, "onnx")).code for v in (1, 2)]
    assert codes == [0, 1]

    foreseal("evaluation", "note", passed.json["evaluation"], "retraction", "Wrong extract")
    mlflow.delete_experiment(mlflow.get_experiment_by_name("foreseal").experiment_id)
    write_study(tmp_path, "gate: first cohort", **ONNX)
    assert gate(foreseal, "gated", 1).json["alias"] == "removed" and not mlflow.get_registered_model("gated").aliases


def test_a_failed_first_try_does_not_use_up_the_version(foreseal, mlflow, tmp_path):
    register(mlflow, "retried", save_onnx(tmp_path / "retried", 1))
    options = ["study.yaml", "--model", "retried", "--version", 1]
    write_study(tmp_path, "gate: retried", model={"predictor": {"kind": "onnx", "inputs": ["risk"]}}, predictions=None)
    assert foreseal("mlflow", "register", *options).code == 0
    write_study(tmp_path, "gate: retried", **ONNX)
    assert foreseal("mlflow", "preview", *options, "--json").json["shortfalls"] == []
    assert gate(foreseal, "retried", 1).json["alias"] == "moved"


@pytest.mark.parametrize(
    ("flavours", "served"),
    [
        ("{onnx: {data: b.onnx}, python_function: {loader_module: mlflow.onnx, data: b.onnx}}", "b.onnx"),
        ("{onnx: {data: a.onnx}, python_function: {loader_module: mlflow.onnx, data: b.onnx}}", None),
        ("{onnx: {data: a.onnx}, python_function: {loader_module: mlflow.pyfunc.model}}", None),
        ("{python_function: {loader_module: mlflow.pyfunc.model}}", None),
        ("{onnx: {data: ../outside.onnx}}", None),
    ],
)
def test_only_the_file_that_mlflow_serves_is_taken(tmp_path, flavours, served):
    (version := tmp_path / "version").mkdir()
    for file in (version / "a.onnx", version / "b.onnx", tmp_path / "outside.onnx"):
        file.touch()
    (version / "MLmodel").write_text(f"flavors: {flavours}")
    with nullcontext() if served else pytest.raises(BadModel):
        assert served_onnx(version).name == served


def test_whole_onnx_file_keeps_its_own_digest(foreseal, mlflow, tmp_path):
    register(mlflow, "whole", folder := save_onnx(tmp_path / "whole", 1))
    assert digest(foreseal, "whole", 1, "onnx") == hashlib.sha256((folder / "model.onnx").read_bytes()).hexdigest()


def test_other_flavours_are_hashed_and_must_stay_unchanged(foreseal, server, mlflow, tmp_path):
    (folder := tmp_path / "sklearn").mkdir()
    (folder / "model.pkl").write_bytes(b"never loaded")
    run_id = register(mlflow, "pickled", folder)
    study = write_study(tmp_path, "gate: pickled", **EXTERNAL)

    def validate_while_it_changes(document):
        mlflow.log_text(run_id, "changed", "model/model.pkl")
        with pinned_client(server) as client:
            return client.run(document)

    with pytest.raises(NotAuthentic, match="changed"):
        Gate("pickled", "1").run(study, "validated", validate_while_it_changes)
    assert not mlflow.get_registered_model("pickled").aliases
    assert "foreseal.verdict" not in mlflow.get_model_version("pickled", "1").tags
    mlflow.log_artifacts(run_id, str(folder), "model")
    assert gate(foreseal, "pickled", 1).json["alias"] == "moved"


def test_refusals_name_their_cause(foreseal, mlflow):
    write_study(Path(), "gate: absent", **ONNX)
    absent = gate(foreseal, "absent", 1)
    assert absent.code == 1 and "MLflow: " in absent.err
    write_study(Path(), "gate: absent", model={"predictor": {"kind": "regression"}})
    assert "model.predictor.kind" in gate(foreseal, "absent", 1).err


def test_a_refused_study_leaves_the_alias_only_while_an_approval_stands(foreseal, mlflow, tmp_path):
    register(mlflow, "refused", save_onnx(tmp_path / "refused", 1.25))
    write_study(tmp_path, "gate: refused", **ONNX)
    evaluation = gate(foreseal, "refused", 1).json["evaluation"]
    write_study(tmp_path, "gate: refused", **ONNX, title="After the look")
    assert gate(foreseal, "refused", 1).code == 1 and mlflow.get_registered_model("refused").aliases
    foreseal("evaluation", "note", evaluation, "retraction", "Wrong extract")
    assert gate(foreseal, "refused", 1).code == 1 and not mlflow.get_registered_model("refused").aliases
    assert mlflow.get_model_version("refused", "1").tags["foreseal.approved"] == "false"


def test_the_champion_is_the_comparator_and_stays_so_once_it_is_replaced(foreseal, mlflow, tmp_path):
    register(mlflow, "champion", *(save_onnx(tmp_path / f"champion {slope}", slope) for slope in (0.3, 1.01)))

    def challenge(version):
        options = ["--model", "champion", "--version", version, "--alias", "live", "--against", "live"]
        return foreseal("mlflow", "gate", "study.yaml", *options, "--yes", "--json")

    write_study(tmp_path, "gate: first champion", **ONNX)
    first = foreseal("evaluation", "show", challenge(1).json["evaluation"], "--json").json
    write_study(tmp_path, "gate: challenger", **ONNX)
    assert "none compares the two versions" in challenge(2).err
    no_worse = {"id": "no_worse", "metric": "delta_auroc", "at_least": -0.1, "rule": "interval", "rationale": "As good"}
    write_study(tmp_path, "gate: challenger", **ONNX, criteria=[no_worse])
    second = challenge(2).json
    plan = foreseal("plan", "show", second["plan"], "--json").json["plan"]
    assert (second["alias"], plan["decision"]["comparator"]) == ("moved", {"model": first["model"]})
    assert challenge(2).json["evaluation"] == second["evaluation"]
    write_study(tmp_path, "gate: first champion", **ONNX)
    assert challenge(1).code == 1 and str(mlflow.get_registered_model("champion").aliases["live"]) == "2"
    scheduled = ["--model", "champion", "--version", 1, "--alias", "live", "--yes", "--json"]
    assert foreseal("mlflow", "gate", "study.yaml", *scheduled).json["alias"] == "unchanged"
    assert str(mlflow.get_registered_model("champion").aliases["live"]) == "2"


def test_the_gate_takes_the_alias_from_a_version_that_became_a_wrapper(foreseal, mlflow, tmp_path):
    run = register(mlflow, "wrapped", save_onnx(tmp_path / "w", 1.07))
    write_study(tmp_path, "gate: wrapped", **ONNX)
    passed = gate(foreseal, "wrapped", 1).json
    mlflow.log_text(run, "flavors: {python_function: {loader_module: mlflow.pyfunc.model}}", "model/MLmodel")
    foreseal("evaluation", "note", passed["evaluation"], "retraction", "Wrong extract")
    assert gate(foreseal, "wrapped", 1).code == 1
    version = mlflow.get_model_version("wrapped", "1")
    assert (list(version.aliases), version.tags["foreseal.approved"]) == ([], "false")


class UnityCatalog:
    """A stand-in for Databricks, which holds a real MLflow server to Databricks' documented rules."""

    tracking_uri, _registry_uri = "databricks", "databricks-uc"

    def __init__(self, real):
        self.real = real

    def __getattr__(self, name):
        return getattr(self.real, name)

    def create_experiment(self, name):
        assert name.startswith("/")
        return self.real.create_experiment(name)

    def set_model_version_tag(self, name, version, key, value):
        assert not set(key) & set(".,-=/:")
        self.real.set_model_version_tag(name, version, key, value)

    def set_registered_model_alias(self, name, alias, version):
        self.real.set_registered_model_alias(name, alias.lower(), version)

    def download_artifacts(self, uri, dst_path, tracking_uri, registry_uri):
        assert uri.startswith("models:/") and registry_uri == "databricks-uc"
        return download_artifacts(uri, dst_path=dst_path)


def test_unity_catalogs_rules_are_kept(foreseal, mlflow, tmp_path, monkeypatch):
    name, catalog = "main.risk.readmission", UnityCatalog(mlflow)
    register(mlflow, name, save_onnx(tmp_path / "catalogued", 1.1))
    monkeypatch.setattr("foreseal.integrations.mlflow_version.MlflowClient", lambda _: catalog)
    monkeypatch.setattr("foreseal.integrations.mlflow_version.download_artifacts", catalog.download_artifacts)
    write_study(tmp_path, "gate: catalogued", **ONNX)
    command = ["mlflow", "gate", "study.yaml", "--model", name, "--version", 1, "--alias", "Live", "--yes", "--json"]
    before = foreseal("plan", "list", "--json").json
    assert "--experiment" in foreseal(*command).err and foreseal("plan", "list", "--json").json == before
    passed = foreseal(*command, "--experiment", "/Users/board/foreseal").json
    version = mlflow.get_model_version(name, "1")
    assert (version.aliases, version.tags["foreseal_approved"]) == (["live"], "true")
    foreseal("evaluation", "note", passed["evaluation"], "retraction", "Wrong extract")
    assert foreseal(*command, "--experiment", "/Users/board/foreseal").json["alias"] == "removed"


def test_a_run_has_the_reports_numbers_unless_the_look_is_withheld(foreseal, mlflow, tmp_path):
    register(mlflow, "measured", *(save_onnx(tmp_path / f"measured {slope}", slope) for slope in (1.2, 1.3)))
    write_study(tmp_path, "gate: measured", **ONNX)
    metrics, table = mlflow.get_run(gate(foreseal, "measured", 1).json["run"]).data.metrics, cohort("gate: measured")
    assert metrics["auroc"] == pytest.approx(roc_auc_score(table["outcome"], table["marker"]), abs=1e-4)
    assert metrics["net_benefit_lower"] < metrics["net_benefit"] < metrics["net_benefit_upper"]
    write_study(tmp_path, "gate: withheld", 0.8, **ONNX, analysis={"stages": {"patients": 5000, "looks": 3}})
    withheld = gate(foreseal, "measured", 2)
    assert (withheld.code, mlflow.get_run(withheld.json["run"]).data.metrics) == (5, {})


def test_no_version_replaces_another_that_it_was_not_judged_against(foreseal, mlflow, tmp_path):
    register(mlflow, "contest", *(save_onnx(tmp_path / f"contest {slope}", slope) for slope in (1.11, 0.41)))

    def challenge(version, against):
        options = ["--model", "contest", "--version", version, "--alias", "live", "--against", against]
        return foreseal("mlflow", "gate", "study.yaml", *options, "--yes", "--json")

    write_study(tmp_path, "gate: contest", **ONNX)
    assert challenge(1, "live").code == 0
    better = {"id": "better", "metric": "delta_net_benefit", "at_least": 0, "rule": "interval", "rationale": "Better"}
    together = {"threshold": 0.2, "rationale": "Agreed", "comparator": "treat_all", "combine": "or"}
    write_study(tmp_path, "gate: contested", **ONNX, criteria=[better], decision=together)
    mlflow.set_registered_model_alias("contest", "challenger", "2")
    for against in ("Live", "challenger"):
        assert f"no other version has the alias '{against}'" in challenge(2, against).err
    assert "act alone" in challenge(2, "live").err
    assert str(mlflow.get_registered_model("contest").aliases["live"]) == "1"


def test_a_failure_follows_the_weights_into_another_version_and_kind(foreseal, mlflow, tmp_path):
    folders = [save_onnx(tmp_path / f"logged on {day}", 1.234, save_as_external_data=True) for day in (1, 2)]
    for day, folder in enumerate(folders):
        (folder / "MLmodel").write_text(f"flavors: {{onnx: {{data: model.onnx}}}}\nutc_time_created: {day}\n")
    register(mlflow, "relogged", *folders)
    write_study(tmp_path, "gate: logged once", at_least=0.97, **ONNX)
    assert gate(foreseal, "relogged", 1).json["verdict"] == "not_met"
    write_study(tmp_path, "gate: logged again", **EXTERNAL)
    assert "earlier_failure" in gate(foreseal, "relogged", 2).json["error"]["detail"]


def test_a_failure_under_run_follows_a_pickle_that_is_logged_again(foreseal, mlflow, tmp_path):
    for day in ("monday", "tuesday"):
        (tmp_path / day).mkdir()
        (tmp_path / day / "model.pkl").write_bytes(b"the very same weights")
        (tmp_path / day / "MLmodel").write_text(f"flavors: {{}}\nutc_time_created: {day}\n")
    model = {"name": "repickled", "version": "0", "predictor": {"kind": "external", "artifact": "monday"}}
    study = write_study(tmp_path, "gate: pickled once", at_least=0.97, model=model)
    assert foreseal("run", study, "--yes", "--json").json["verdict"] == "not_met"
    register(mlflow, "repickled", tmp_path / "tuesday")
    write_study(tmp_path, "gate: pickled again", **EXTERNAL)
    assert "earlier_failure" in gate(foreseal, "repickled", 1).json["error"]["detail"]


def test_a_failed_onnx_file_keeps_its_record_once_its_weights_are_saved_apart(foreseal, mlflow, tmp_path):
    save_onnx(tmp_path / "plain", 1.41)
    predictor = ONNX["model"]["predictor"] | {"file": "plain/model.onnx"}
    model = {"name": "apart", "version": "0", "predictor": predictor}
    study = write_study(tmp_path, "gate: one file", at_least=0.97, model=model, predictions=None)
    assert foreseal("run", study, "--yes", "--json").json["verdict"] == "not_met"
    register(mlflow, "apart", save_onnx(tmp_path / "apart", 1.41, save_as_external_data=True))
    write_study(tmp_path, "gate: two files", **ONNX)
    assert "earlier_failure" in gate(foreseal, "apart", 1).json["error"]["detail"]


def test_versions_that_differ_in_their_configuration_or_beside_an_onnx_file_have_other_weights(tmp_path):
    def weights(name, files):
        folder = save_onnx(tmp_path / name, 1.5)
        for file, text in files.items():
            (folder / file).write_text(text)
        return frozen_external(LocalExternal(kind="external", artifact=folder)).weights_sha256

    python = "flavors: {{python_function: {{config: {{cutoff: {}}}}}}}\nmodel_uuid: {}"
    first, again, other = (weights(f"{n}", {"MLmodel": python.format(cut, n)}) for n, cut in enumerate([3, 3, 4]))
    assert first == again != other
    assert weights("a", {"head.json": "1"}) != weights("b", {"head.json": "2"})


def test_a_gain_in_sensitivity_alone_does_not_replace_the_champion(foreseal, mlflow, tmp_path):
    register(mlflow, "traded", save_onnx(tmp_path / "1", 1.23), save_onnx(tmp_path / "2", 0.23))
    write_study(tmp_path, "gate: traded 1", **ONNX)
    assert gate(foreseal, "traded", 1).code == 0
    gain = {"id": "gain", "metric": "delta_sensitivity", "at_least": 0, "rule": "interval", "rationale": "Agreed"}
    write_study(tmp_path, "gate: traded 2", criteria=[gain], **ONNX)
    options = ["--model", "traded", "--version", 2, "--alias", "validated", "--against", "validated", "--yes", "--json"]
    assert "only together" in foreseal("mlflow", "gate", "study.yaml", *options).json["error"]["detail"]


def test_a_version_that_ranks_alike_and_acts_worse_does_not_replace_the_champion(foreseal, mlflow, tmp_path):
    register(mlflow, "ranked", save_onnx(tmp_path / "1", 1.013), save_onnx(tmp_path / "2", 0.113))
    write_study(tmp_path, "gate: ranked 1", **ONNX)
    assert gate(foreseal, "ranked", 1).code == 0
    tie = {"id": "tie", "metric": "delta_auroc", "at_least": -0.05, "rule": "interval", "rationale": "Agreed"}
    write_study(tmp_path, "gate: ranked 2", criteria=[tie], **ONNX)
    cohort("gate: ranked 2", 2000).write_csv(tmp_path / "cohort.csv")
    options = ["--model", "ranked", "--version", 2, "--alias", "validated", "--against", "validated", "--yes", "--json"]
    gated = foreseal("mlflow", "gate", "study.yaml", *options)
    assert gated.code == 3 and "worse than acting on its comparator" in str(gated.json)
    assert str(mlflow.get_model_version_by_alias("ranked", "validated").version) == "1"


@pytest.mark.parametrize("against", ["validated", "by-hand"])
def test_the_champion_is_compared_at_its_own_cutoff(foreseal, mlflow, tmp_path, against):
    name, slope = f"cut-{against}", 1.27 + len(against) / 1e4
    register(mlflow, name, save_onnx(tmp_path / "1", slope), save_onnx(tmp_path / "2", slope + 0.01))
    decision = {"threshold": 0.2, "cutoff": 0.3, "comparator": "treat_all", "rationale": "Agreed"}
    write_study(tmp_path, f"gate: {name} 1", decision=decision, **ONNX)
    assert gate(foreseal, name, 1).code == 0
    write_study(tmp_path, f"gate: {name} 1, ranking alone", decision=None, **ONNX)
    assert gate(foreseal, name, 1).code == 0
    mlflow.set_registered_model_alias(name, against, "1")
    gain = {"id": "gain", "metric": "delta_net_benefit", "at_least": -0.05, "rule": "interval", "rationale": "Agreed"}
    write_study(tmp_path, f"gate: {name} 2", decision=decision, criteria=[gain], **ONNX)
    command = ["mlflow", "gate", "study.yaml", "--model", name, "--version", 2, "--alias", against, "--yes", "--json"]
    assert "is empty" in foreseal(*command, "--against", "").json["error"]["detail"]
    run = mlflow.get_run(foreseal(*command, "--against", against).json["run"])
    assert run.data.tags["foreseal.comparator_cutoff"] == "0.3"
    assert run.data.metrics["decisions_changed"] < 0.02


def test_a_champion_that_no_gate_chose_has_to_state_its_cutoff(foreseal, mlflow, tmp_path):
    register(mlflow, "older", save_onnx(tmp_path / "1", 1.317), save_onnx(tmp_path / "2", 1.327))
    mlflow.set_registered_model_alias("older", "champion", "1")
    decision = {"threshold": 0.2, "cutoff": 0.3, "comparator": "treat_all", "rationale": "Agreed"}
    gain = {"id": "gain", "metric": "delta_net_benefit", "at_least": -0.05, "rule": "interval", "rationale": "Agreed"}
    write_study(tmp_path, "gate: older", decision=decision, criteria=[gain], **ONNX)
    assert foreseal("mlflow", "register", "study.yaml", "--model", "older", "--version", 1).code == 0
    command = ["mlflow", "gate", "study.yaml", "--model", "older", "--version", 2, "--yes", "--json"]
    command += ["--alias", "champion", "--against", "champion"]
    assert "foreseal.acts_at" in foreseal(*command).json["error"]["detail"]
    mlflow.set_model_version_tag("older", "1", "foreseal.acts_at", "30%")
    assert "no risk" in foreseal(*command).json["error"]["detail"]
    mlflow.set_model_version_tag("older", "1", "foreseal.acts_at", "0.3")
    assert mlflow.get_run(foreseal(*command).json["run"]).data.tags["foreseal.comparator_cutoff"] == "0.3"


def test_so_has_one_that_won_at_another_threshold(foreseal, mlflow, tmp_path):
    register(mlflow, "moved", save_onnx(tmp_path / "1", 1.337), save_onnx(tmp_path / "2", 1.347))
    write_study(tmp_path, "gate: moved 1", **ONNX)
    assert gate(foreseal, "moved", 1).code == 0
    decision = {"threshold": 0.45, "comparator": "treat_all", "rationale": "Agreed"}
    gain = {"id": "gain", "metric": "delta_net_benefit", "at_least": -0.2, "rule": "interval", "rationale": "Agreed"}
    write_study(tmp_path, "gate: moved 2", decision=decision, criteria=[gain], **ONNX)
    command = ["mlflow", "gate", "study.yaml", "--model", "moved", "--version", 2, "--yes", "--json"]
    command += ["--alias", "validated", "--against", "validated"]
    assert "foreseal.acts_at" in foreseal(*command).json["error"]["detail"]
    mlflow.set_model_version_tag("moved", "2", "foreseal.verdict", "continue")  # as another study may have left it
    assert "foreseal.acts_at" in foreseal(*command).json["error"]["detail"]
    mlflow.set_model_version_tag("moved", "2", "foreseal.compared_at", "0.25")  # a staged study that was abandoned
    staged = {"analysis": {"stages": {"patients": 4000, "looks": 2}}}
    write_study(tmp_path, "gate: moved 2", decision=decision, criteria=[gain], **staged, **ONNX)
    assert "foreseal.acts_at" in foreseal(*command).json["error"]["detail"]
    usual = decision | {"threshold": float(mlflow.get_model_version("moved", "1").tags["foreseal.threshold_validated"])}
    write_study(
        tmp_path,
        "gate: moved 2",
        decision=usual,
        criteria=[gain],
        design={"separation": [], "independence": "Later", "prevalence": 0.6},
        **ONNX,
    )
    assert "with the prevalence none, and this study has 0.6" in foreseal(*command).json["error"]["detail"]
    write_study(tmp_path, "gate: moved 2", decision=decision, criteria=[gain], **ONNX)
    mlflow.set_model_version_tag("moved", "1", "foreseal.combine_validated", "or")
    assert "together with its comparator" in foreseal(*command).json["error"]["detail"]
    mlflow.set_model_version_tag("moved", "1", "foreseal.acts_at", "threshold")
    assert mlflow.get_run(foreseal(*command).json["run"]).data.tags["foreseal.comparator_cutoff"] == "none"


def test_a_version_that_lost_an_alias_which_it_had_by_hand_does_not_take_it_back(foreseal, mlflow, tmp_path):
    register(mlflow, "beaten", save_onnx(tmp_path / "1", 1.357), save_onnx(tmp_path / "2", 1.367))
    gain = {"id": "gain", "metric": "delta_net_benefit", "at_least": -0.05, "rule": "interval", "rationale": "Agreed"}
    command = ["mlflow", "gate", "study.yaml", "--model", "beaten", "--yes", "--json", "--alias", "champion"]
    write_study(tmp_path, "gate: beaten 1", **ONNX)
    assert gate(foreseal, "beaten", 1).code == 0
    mlflow.set_registered_model_alias("beaten", "champion", "1")
    write_study(tmp_path, "gate: beaten 2", criteria=[gain], **ONNX)
    assert foreseal(*command, "--version", 2, "--against", "champion").code == 0
    write_study(tmp_path, "gate: beaten 1", **ONNX)
    assert foreseal(*command, "--version", 1).json["alias"] == "unchanged"


def test_a_copy_has_not_won_its_originals_alias(foreseal, mlflow, tmp_path):
    register(mlflow, "staging", save_onnx(tmp_path / "1", 1.377))
    register(mlflow, "production", save_onnx(tmp_path / "2", 1.387))
    mlflow.set_registered_model_alias("production", "validated", "1")
    write_study(tmp_path, "gate: staging", **ONNX)
    assert gate(foreseal, "staging", 1).code == 0
    mlflow.copy_model_version("models:/staging/1", "production")
    assert gate(foreseal, "production", 2).code == 0
    assert str(mlflow.get_model_version_by_alias("production", "validated").version) == "2"
    mlflow.rename_registered_model("production", "renamed")
    mlflow.set_registered_model_alias("renamed", "validated", "1")
    assert gate(foreseal, "renamed", 2).code == 0
    assert str(mlflow.get_model_version_by_alias("renamed", "validated").version) == "1"
