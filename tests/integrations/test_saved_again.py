"""A fitted model keeps the digest of its weights when real libraries save it again, in another process."""

import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from skl2onnx import convert_sklearn, to_onnx
from skl2onnx.common.data_types import FloatTensorType
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from foreseal.client.study import LocalExternal
from foreseal.client.weights import frozen_external
from foreseal.schema.onnx_digest import graph_sha256, slopes_sha256

pytestmark = pytest.mark.system

SAVE = """
import sys, numpy as np, mlflow.onnx, mlflow.pyfunc, mlflow.sklearn
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType
from sklearn.linear_model import LogisticRegression

class Risk(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input, params=None):
        return model_input * self.factor

for name in sys.argv[1:]:
    x, risk, options = np.random.default_rng(len(name)).normal(size=(50, 1)), Risk(), {"pip_requirements": ["numpy"]}
    model, risk.factor = LogisticRegression().fit(x, x[:, 0] > 0), len(name)
    mlflow.sklearn.save_model(model, f"sklearn-{name}", **options)
    graph = convert_sklearn(model, initial_types=[("x", FloatTensorType([None, 1]))])
    mlflow.onnx.save_model(graph, f"onnx-{name}", **options)
    mlflow.pyfunc.save_model(f"pyfunc-{name}", python_model=risk, **options)
"""


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, quiet = tmp_path_factory.mktemp("saved"), {"MLFLOW_DISABLE_TELEMETRY": "true"}
    runs = [
        subprocess.Popen(
            [sys.executable, "-c", SAVE, *names], cwd=folder, env=os.environ | quiet | {"PYTHONHASHSEED": seed}
        )
        for seed, names in (("1", ["first"]), ("2", ["again", "refitted"]))
    ]
    assert [each.wait() for each in runs] == [0, 0]
    return folder


@pytest.mark.parametrize("flavour", ["sklearn", "onnx", "pyfunc"])
def test_only_a_refit_changes_the_digest(saved, flavour):
    first, again, refitted = (
        frozen_external(LocalExternal(kind="external", artifact=saved / f"{flavour}-{name}"))
        for name in ("first", "again", "refitted")
    )
    assert first.sha256 != again.sha256
    assert first.weights_sha256 == again.weights_sha256 != refitted.weights_sha256


@pytest.mark.parametrize("kind", [LogisticRegression, partial(RandomForestClassifier, 5, random_state=0)])
def test_no_name_or_option_of_an_onnx_export_changes_the_digest(tmp_path, kind):
    def weights(seed, name="X", **options):
        x = np.random.default_rng(seed).normal(size=(80, 2))
        fitted, file = kind().fit(x, x[:, 0] + np.sin(50 * x[:, 1]) > 0), tmp_path / "model.onnx"
        graph = convert_sklearn(fitted, initial_types=[(name, FloatTensorType([None, 2]))], options=options)
        file.write_bytes(graph.SerializeToString())
        return frozen_external(LocalExternal(kind="external", artifact=file)).weights_sha256

    assert weights(1) == weights(1, "float_input") == weights(1, zipmap=False) != weights(2)


def test_nor_does_the_precision_of_a_scaled_pipeline(tmp_path):
    x, digests = np.random.default_rng(3).normal(5, 3, (80, 12)), set()
    fitted = make_pipeline(StandardScaler(), LogisticRegression()).fit(x, x[:, 0] + x[:, 1] > 10)
    for kind in (np.float32, np.float64):
        (file := tmp_path / "model.onnx").write_bytes(to_onnx(fitted, x[:1].astype(kind)).SerializeToString())
        digests.add(frozen_external(LocalExternal(kind="external", artifact=file)).weights_sha256)
    assert len(digests) == 1 and None not in digests


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("estimator", "intercept"),
    [
        (LogisticRegression(), lambda fitted: fitted.intercept_),
        (MLPClassifier([4], max_iter=20, random_state=0), lambda fitted: fitted.intercepts_[-1]),
        (GradientBoostingRegressor(n_estimators=10, random_state=0), lambda fitted: fitted.init_.constant_),
    ],
)
def test_another_intercept_keeps_the_digest_of_the_slopes_and_a_refit_does_not(estimator, intercept):
    def digests(seed, shift):
        x = np.random.default_rng(seed).normal(size=(200, 3)).astype(np.float32)
        intercept(estimator.fit(x, 1.0 * (x[:, 0] + np.sin(50 * x[:, 1]) > 0)))[...] += shift
        graph = to_onnx(estimator, x[:1])
        return graph_sha256(graph), slopes_sha256(graph)

    first, shifted, refitted = digests(1, 0), digests(1, 0.05), digests(2, 0)
    assert first[0] != shifted[0] and first[1] == shifted[1] != refitted[1]


def test_two_forests_on_coarse_inputs_have_different_digests(tmp_path):
    def weights(seed):
        x = np.random.default_rng(seed).integers(0, 8, (200, 3)).astype(np.float32)
        forest = RandomForestClassifier(10, random_state=seed).fit(x, x.sum(axis=1) % 2 == 0)
        (file := tmp_path / "model.onnx").write_bytes(to_onnx(forest, x[:1]).SerializeToString())
        return frozen_external(LocalExternal(kind="external", artifact=file)).weights_sha256

    assert weights(1) != weights(2)
