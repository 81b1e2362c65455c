import numpy as np
import onnx
import onnx.parser
import pandas as pd
import pytest
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from foreseal.engine.analysis_set.predictions import score
from foreseal.predictors import check_predictor, predict
from foreseal.schema.errors import BadData, BadModel
from foreseal.schema.predictors import Onnx
from foreseal.settings import GIB, Limits
from tests.engine.blind import study_of
from tests.tables.files import LIMITS, table_of

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 2)).astype(np.float32)
Y = (RNG.random(200) < 1 / (1 + np.exp(-X[:, 0]))).astype(int)


def declared(*inputs, **fields):
    return Onnx(kind="onnx", file="f", inputs=inputs or ["a", "b"], **fields)


def exported(estimator, example=X, **options):
    return to_onnx(estimator, example[:1], options=options or None).SerializeToString()


def written(body, inputs="float[N,1] a", output="float[N,1] y"):
    text = f'<ir_version: 9, opset_import: ["" : 18]> g ({inputs}) => ({output}) {{ {body} }}'
    return onnx.parser.parse_model(text).SerializeToString()


def predicted(model, artifact, limits=LIMITS, **columns):
    return predict(model, artifact, table_of(**columns or {"a": X[:, 0], "b": X[:, 1]}), limits).to_numpy()


def test_a_pipeline_with_text_integers_and_an_imputer_agrees_with_scikit_learn():
    frame = pd.DataFrame({"blood pressure": X[:, 0], "ward": RNG.choice(["Zürich", "ICU"], 200), "stays": Y + 1})
    frame.loc[3, "blood pressure"] = np.nan
    numeric = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((numeric, [0]), (OneHotEncoder(), [1]), (OneHotEncoder(), [2]))
    pipeline = make_pipeline(columns, LogisticRegression()).fit(frame, np.where(Y, "Died", "Lived"))
    model = declared("Ward", "stays", "blood pressure", event_class="died", accepts_missing=True)
    found = predicted(model, exported(pipeline, frame), **frame.to_dict("list"))
    assert found == pytest.approx(pipeline.predict_proba(frame)[:, 0], abs=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("estimator", "zipmap"),
    [
        (GradientBoostingClassifier(n_estimators=20), True),
        (GradientBoostingClassifier(n_estimators=20), False),
        (MLPClassifier([4], max_iter=20, random_state=0), False),
    ],
)
def test_the_event_class_is_found_by_its_label_not_its_place(estimator, zipmap):
    found = predicted(declared(event_class="1"), exported(estimator.fit(X, Y + 1), zipmap=zipmap))
    assert found == pytest.approx(estimator.predict_proba(X)[:, 0], abs=1e-5)


def test_a_regressor_skips_rows_that_lack_an_input():
    estimator = GradientBoostingRegressor(n_estimators=20).fit(X, X.sum(axis=1))
    found = predicted(declared(), exported(estimator), a=["", *X[1:, 0]], b=X[:, 1])
    assert np.isnan(found[0])
    assert found[1:] == pytest.approx(estimator.predict(X[1:]), abs=1e-5)


def test_single_precision_neither_leaves_the_range_nor_the_threshold():
    study, artifacts = study_of(["a"], predictor=declared("a")), {"f": written("y = Identity(a)")}
    scored = score(study, table_of(a=[0.7, 1.00000012]), None, artifacts, LIMITS)
    assert scored.prediction.to_list() == [0.7, 1]
    with pytest.raises(BadModel, match="no risk from 0 to 1"):
        score(study, table_of(a=[0.5, -1]), None, {"f": written("y = Sqrt(a)")}, LIMITS)


def with_external_tensor_in_a_branch():
    branch = "g () => (float[1] c) { c = Constant<value = float[1] {1}>() }"
    model = onnx.load_model_from_string(
        written(
            f"t = Constant<value = bool {{1}}>() k = If<then_branch={branch}, else_branch={branch}>(t) y = Mul(a, k)"
        )
    )
    tensor = model.graph.node[1].attribute[0].g.node[0].attribute[0].t
    tensor.data_location = tensor.EXTERNAL
    tensor.external_data.add(key="location", value="weights.data")
    return model.SerializeToString()


FOREVER = """t = Constant<value = bool {1}>()
    y = Loop<body = g (int64 i, bool c, float[N,1] v) => (bool d, float[N,1] w) {
        d = Identity(c) w = Neg(v) }>("", t, a)"""
CLASSIFIER = exported(LogisticRegression().fit(X, Y))


@pytest.mark.parametrize(
    ("model", "artifact", "naming"),
    [
        (declared(), b"\x80\x04a pickle, perhaps", "not an ONNX model"),
        (declared("a"), written(FOREVER), "may never end"),
        (declared("a"), with_external_tensor_in_a_branch(), "external"),
        (declared("a"), written("y = RandomUniformLike(a)"), "random"),
        (declared("a"), written("y = ReduceMean(a)"), "one prediction for each row"),
        (declared("a", event_class="1"), CLASSIFIER, "names 1 columns, but the ONNX model takes 2"),
        (declared(), CLASSIFIER, r"event_class.*\['0', '1'\]"),
        (declared(event_class="1"), exported(LinearSVC().fit(X, Y)), "not class probabilities"),
        (declared("a"), written("y = Neg(a)", "float[32,1] a", "float[32,1] y"), "exactly 32 rows"),
    ],
    ids=["pickle", "loop", "external", "random", "one number", "inputs", "class", "scores", "batch"],
)
def test_refused_at_registration(model, artifact, naming):
    with pytest.raises(BadModel, match=naming):
        check_predictor(model, artifact, LIMITS)


def test_a_model_that_looks_at_other_rows_is_refused():
    with pytest.raises(BadModel, match="other rows"):
        predicted(declared("a"), written("y = Softmax<axis = 0>(a)"))


def test_a_fraction_is_not_cut_down_to_fit_an_integer_input():
    with pytest.raises(BadData, match=r"'a', row 3.*int64"):
        predicted(declared("a"), written("y = Cast<to = 1>(a)", "int64[N,1] a"), a=[1, 2.5])


def test_a_model_past_its_memory_is_refused():
    body = "s = Constant<value = int64[2] {1, 400000000}>() e = Expand(a, s) k = Constant<value = int64[1] {1}>() "
    with pytest.raises(BadModel, match="memory"):
        predicted(declared("a"), written(body + "y = ReduceMax(e, k)"), Limits(onnx_bytes=GIB), a=[0.5])


def test_a_model_past_its_time_is_stopped():
    with pytest.raises(BadModel, match="did not finish"):
        check_predictor(declared(event_class="1"), CLASSIFIER, Limits(onnx_seconds=0.01))


def with_levels(*steps, **columns):
    """A fitted pipeline that ignores unknown levels, and its graph."""
    frame = pd.DataFrame({name: RNG.choice(levels, 200) for name, levels in columns.items()})
    encoded = make_pipeline(*steps, OneHotEncoder(handle_unknown="ignore"))
    pipeline = make_pipeline(make_column_transformer((encoded, list(columns))), LogisticRegression()).fit(frame, Y)
    return pipeline, exported(pipeline, frame)


def test_levels_reach_the_graph_in_its_own_spelling():
    imputer = SimpleImputer(missing_values="", strategy="most_frequent")
    pipeline, artifact = with_levels(imputer, smoker=["True", "False"], ward=["N/A", "Zürich Ost", "1"])
    meant = pd.DataFrame({"smoker": ["True", "True", "False", ""], "ward": ["N/A", "Zürich Ost", "1", "1"]})
    written = {"smoker": ["true", "TRUE", "b'False'", "NA"], "ward": ["N/A", "zu\u0308rich\u00a0ost", "1.00", "1"]}
    found = predicted(declared("smoker", "ward", event_class="1", accepts_missing=True), artifact, **written)
    assert found == pytest.approx(pipeline.predict_proba(meant)[:, 1], abs=1e-5)
    with pytest.raises(BadData, match=r"'ward', row 2.*a level of the ONNX model; give format.missing"):
        predicted(declared("smoker", "ward", event_class="1"), artifact, **written)


@pytest.mark.parametrize(("levels", "new"), [(["ICU", "Surgery"], "F"), ([1, 2], 3)])
def test_a_level_that_the_graph_does_not_know_is_scored_only_if_declared(levels, new):
    sexes = ["F", "M"] if isinstance(new, str) else [3, 4]
    pipeline, artifact = with_levels(sex=sexes, ward=levels)
    rows = {"sex": sexes, "ward": [levels[0], new]}
    with pytest.raises(BadData, match=r"'ward', row 3.*not a level that the ONNX model knows.*other_levels"):
        predicted(declared("sex", "ward", event_class="1"), artifact, **rows)
    found = predicted(declared("sex", "ward", event_class="1", other_levels={"Ward": [new]}), artifact, **rows)
    assert found == pytest.approx(pipeline.predict_proba(pd.DataFrame(rows))[:, 1], abs=1e-5)


def test_a_level_that_the_graph_tests_for_is_respelt_and_others_pass():
    body = '[1] {"ICU"}>() e = Equal(a, k) y = Cast<to = 1>(e)'
    artifact = onnx.load_model_from_string(written(f"k = Constant<value = string{body}", "string[N,1] a"))
    artifact.opset_import[0].version = 19
    assert predicted(declared("a"), artifact.SerializeToString(), a=["icu", "Surgery"]).tolist() == [1, 0]


def test_reference_rows_catch_swapped_inputs_at_registration():
    risk = LogisticRegression().fit(X, Y).predict_proba([[1.5, -1]])[0, 1]
    fields = {"event_class": "1", "reference_rows": [{"inputs": {"a": 1.5, "B": -1}, "prediction": round(risk, 4)}]}
    check_predictor(declared("a", "b", **fields), CLASSIFIER, LIMITS)
    with pytest.raises(BadModel, match=rf"reference_rows\[0\].*where {round(risk, 4)} is expected"):
        check_predictor(declared("b", "a", **fields), CLASSIFIER, LIMITS)
    with pytest.raises(BadModel, match="exactly the predictor's inputs"):
        check_predictor(declared("a", "c", **fields), CLASSIFIER, LIMITS)
