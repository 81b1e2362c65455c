"""When two registrations are one model, and when they also give the same predictions."""

from collections import defaultdict

from foreseal.schema.base import canonical, digest
from foreseal.schema.fitted_numbers import are_fitted
from foreseal.schema.matching import column_key, level_key
from foreseal.schema.predictors import Factor, Linear
from foreseal.schema.report import FrozenModel


def model_key(model: FrozenModel) -> str:
    """Equal for one artifact, and for one set of coefficients however it is written and whatever fills its gaps."""
    original = _original_key(model, loosely=False)
    return digest([original, digest(model.lineage.overall)]) if model.lineage else original


def weights_key(model: FrozenModel) -> str:
    """Equal for one fitted model in any packaging, columns and units. Unlike a family, it leaves out recalibrations."""
    return digest([model.graph_sha256 or family_key(model), model.lineage and digest(model.lineage.overall)])


def family_key(model: FrozenModel) -> str:
    """Equal for models that share a record: a model in any packaging, columns and units, and its recalibrations."""
    return _original_key(model, loosely=True)


def _original_key(model: FrozenModel, *, loosely: bool) -> str:
    predictor = model.original
    if loosely and not isinstance(predictor, Linear) and (weights := predictor.weights_sha256 or model.graph_sha256):
        return weights
    if not isinstance(predictor, Linear):
        sha256 = model.lineage.original_sha256 if model.lineage else model.artifact_sha256
        assert sha256 is not None
        return sha256
    terms = [(value, [Factor.model_construct(column=name)]) for name, value in predictor.coefficients.items()]
    terms += [(term.coefficient, term.factors) for term in predictor.terms or []]
    sums: dict[str, float] = defaultdict(float)
    for coefficient, factors in terms:
        sums[digest(sorted(map(_factor_key, factors)))] += coefficient
    frame = predictor.model_dump(mode="json", exclude={*Linear.model_fields, *(["horizon"] if loosely else [])})
    sums = {named: total for named, total in sums.items() if total}
    if loosely and are_fitted([*sums.values(), frame.get("intercept", 0)]):
        # Another hospital's units change the horizon, the steps of a factor or a coefficient's power of ten.
        return digest([frame, sorted(f"{total:.11e}".partition("e")[0] for total in sums.values())])
    return digest([frame, sums])


def scoring_key(model: FrozenModel) -> str:
    """Equal only if the model is also fed and read in the same way."""
    return digest([model.artifact_sha256, model.predictor.model_dump(mode="json", exclude={"file", "weights_sha256"})])


def _factor_key(factor: Factor) -> str:
    steps = factor.model_dump(mode="json", exclude_none=True) | {"column": column_key(factor.column)}
    if factor.level is not None:
        steps["level"] = level_key(factor.level)
    idle = {"divide_by": 1, "power": 1, "centre": 0}
    return canonical({name: value for name, value in steps.items() if value != idle.get(name)}).hex()
