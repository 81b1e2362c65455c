import math

import numpy as np
import patsy
import pytest
import statsmodels.api as sm
from pydantic import TypeAdapter

from foreseal.predictors import check_predictor, predict
from foreseal.schema.errors import BadData, BadModel
from foreseal.schema.predictors import Predictor
from tests.tables.files import LIMITS, table_of

SEX = {"sex": ["F", "M"]}


def model_of(**fields):
    plain = {} if "kind" in fields else {"kind": "regression", "link": "identity", "intercept": 0}
    model = TypeAdapter(Predictor).validate_python({**plain, **fields})
    check_predictor(model, None, LIMITS)
    return model


def term(*factors, coefficient=1):
    return {"coefficient": coefficient, "factors": list(factors)}


def predicted(model, **columns):
    return predict(model, None, table_of(**columns), LIMITS).to_list()


@pytest.mark.parametrize("link", ["Logit", "Probit", "CLogLog", "Log", "Identity"])
def test_links_agree_with_statsmodels(link):
    x = np.linspace(-3, 3, 13)
    model = model_of(link=link.lower(), intercept=-1, coefficients={"X": 0.7})
    assert predicted(model, x=x) == pytest.approx(getattr(sm.families.links, link)().inverse(-1 + 0.7 * x))


def test_cox():
    model = model_of(kind="cox", baseline_survival=0.9, horizon=5, coefficients={"x": 0.5})
    assert predicted(model, x=[0, 2, 5000]) == pytest.approx([0.1, 1 - 0.9**math.e, 1])


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ({"min": 2, "max": 50}, [2, 8, 50]),
        ({"log": "2"}, [0, 3, math.log2(100)]),
        ({"divide_by": 10, "power": -2, "centre": 1}, [99, 0.5625, -0.99]),
        ({"max": 10, "log": "10", "power": 2}, [0, math.log10(8) ** 2, 1]),
    ],
)
def test_steps_apply_in_order(steps, expected):
    assert predicted(model_of(terms=[term({"column": "x", **steps})]), x=[1, 8, 100]) == pytest.approx(expected)


def test_a_spline_spans_the_natural_cubic_splines_and_is_scaled_as_rms_does():
    x, knots = np.linspace(0, 10, 41), [1, 3, 4, 9]

    def basis(number, scaled=False):
        spline = {"knots": knots, "basis": number, "scaled": scaled}
        return np.array(predicted(model_of(terms=[term({"column": "x", "spline": spline})]), x=x))

    ours = np.column_stack([np.ones_like(x), x, basis(1), basis(2)])
    natural = patsy.cr(x, knots=knots[1:-1], lower_bound=1, upper_bound=9)
    assert ours @ np.linalg.lstsq(ours, natural)[0] == pytest.approx(natural, abs=1e-9)
    assert (basis(1)[8], basis(2)[16]) == (1, 1)
    assert basis(1, scaled=True) == pytest.approx(basis(1) / 64)


def test_levels_interactions_and_stand_ins():
    terms = [term({"column": "sex", "level": "m"}, {"column": "age", "centre": 50}, coefficient=2)]
    model = model_of(terms=terms, levels=SEX, when_missing={"age": 60, "Sex": "M"})
    assert predicted(model, sex=["M", "f", "", " m"], age=[51, 70, 52, ""]) == [2, 0, 4, 20]


def test_a_missing_input_gives_no_prediction_even_with_no_weight():
    model = model_of(coefficients={"x": 0}, terms=[term({"column": "sex", "level": "M"})], levels=SEX)
    assert predicted(model, x=["", 1, 1], sex=["M", "", "M"]) == [None, None, 1]


def test_equal_rows_get_equal_scores_whatever_the_order_of_coefficients():
    rng = np.random.default_rng(0)
    columns = {name: np.tile(rng.normal(size=3), 37) for name in "abcde"}
    weights = list(zip(columns, rng.normal(size=5), strict=True))
    scores = predicted(model_of(link="cloglog", coefficients=dict(weights)), **columns)
    assert len(set(scores)) == 3
    assert scores == predicted(model_of(link="cloglog", coefficients=dict(weights[::-1])), **columns)


def test_values_outside_the_model_are_refused_by_row():
    with pytest.raises(BadData, match=r"'x', row 3.*log"):
        predicted(model_of(terms=[term({"column": "x", "log": "e"})]), x=[1, 0])
    with pytest.raises(BadData, match=r"'sex', row 3.*levels"):
        predicted(model_of(terms=[term({"column": "sex", "level": "M"})], levels=SEX), sex=["F", "male"])


@pytest.mark.parametrize(
    ("fields", "naming"),
    [
        ({"coefficients": {"Age": 1, "age": 2}}, "coefficients names 'age' 2 times"),
        ({"terms": [term({"column": "sex", "level": "M"})]}, "every level of 'sex'"),
        ({"coefficients": {"sex": 1}, "levels": SEX}, "no term uses"),
        ({"coefficients": {"x": 1}, "when_missing": {"y": 1}}, "not an input"),
        ({"coefficients": {"x": 1}, "when_missing": {"x": "mean"}}, "needs a number"),
        ({"terms": [term({"column": "x", "log": "e"})], "when_missing": {"x": 0}}, "undefined"),
        ({"terms": [term({"column": "sex", "level": "M"})], "levels": SEX, "when_missing": {"sex": "U"}}, "not among"),
    ],
)
def test_an_unsound_model_is_refused_at_registration(fields, naming):
    with pytest.raises(BadModel, match=naming):
        model_of(**fields)
