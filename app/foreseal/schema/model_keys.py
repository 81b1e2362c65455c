"""When two registrations are one model, and when they also give the same predictions."""

from collections import defaultdict
from typing import Any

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
    """Equal for one fitted model in any packaging, columns and units."""
    original = model.graph_sha256 or _original_key(model, loosely=True)
    return digest([original, model.lineage and digest(model.lineage.overall)])


def family_key(model: FrozenModel) -> str:
    """Equal for models that share a record: those with one `weights_key`, and those that differ only in calibration.

    Another intercept or baseline survival is a recalibration by hand, or the same Cox model at another horizon.
    """
    if isinstance(model.original, Linear) and are_fitted([*(sums := _sums(model.original)).values()]):
        return digest(_without_units(sums))
    return _original_key(model, loosely=True)


def calibration_key(model: FrozenModel) -> object:
    """Within a family, equal for models that give the same risks."""
    frame = _frame(model.original, "horizon") if isinstance(model.original, Linear) else None
    return frame, model.lineage and model.lineage.overall


def _original_key(model: FrozenModel, *, loosely: bool) -> str:
    predictor = model.original
    if loosely and not isinstance(predictor, Linear) and (weights := predictor.weights_sha256 or model.graph_sha256):
        return weights
    if not isinstance(predictor, Linear):
        sha256 = model.lineage.original_sha256 if model.lineage else model.artifact_sha256
        assert sha256 is not None
        return sha256
    sums, frame = _sums(predictor), _frame(predictor, *(["horizon"] if loosely else []))
    if loosely and are_fitted([*sums.values(), frame.get("intercept", 0)]):
        return digest([frame, _without_units(sums)])
    return digest([frame, sums])


def _frame(predictor: Linear, *without: str) -> dict[str, Any]:
    """What turns its sum into a prediction."""
    return predictor.model_dump(mode="json", exclude={*Linear.model_fields, *without})


def _sums(predictor: Linear) -> dict[str, float]:
    """The whole coefficient of each product of factors."""
    terms = [(value, [Factor.model_construct(column=name)]) for name, value in predictor.coefficients.items()]
    terms += [(term.coefficient, term.factors) for term in predictor.terms or []]
    sums: dict[str, float] = defaultdict(float)
    for coefficient, factors in terms:
        sums[digest(sorted(map(_factor_key, factors)))] += coefficient
    return {named: total for named, total in sums.items() if total}


def _without_units(sums: dict[str, float]) -> list[str]:
    """Another hospital's units change the steps of a factor, or a coefficient's power of ten."""
    return sorted(f"{total:.11e}".partition("e")[0] for total in sums.values())


def scoring_key(model: FrozenModel) -> str:
    """Equal only if the model is also fed and read in the same way."""
    return digest([model.artifact_sha256, model.predictor.model_dump(mode="json", exclude={"file", "weights_sha256"})])


def _factor_key(factor: Factor) -> str:
    steps = factor.model_dump(mode="json", exclude_none=True) | {"column": column_key(factor.column)}
    if factor.level is not None:
        steps["level"] = level_key(factor.level)
    idle = {"divide_by": 1, "power": 1, "centre": 0}
    return canonical({name: value for name, value in steps.items() if value != idle.get(name)}).hex()
