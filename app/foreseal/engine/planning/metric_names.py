"""The metric that an unknown name means. A near name is often another metric: mse is not rmse, nor mape mae."""

import re
from difflib import SequenceMatcher

from foreseal.schema.errors import Invalid
from foreseal.schema.standards import Standard
from foreseal.stats.metrics import METRICS

_SYNONYMS = {
    **dict.fromkeys(("auc", "roc_auc", "auc_roc", "c_statistic"), "auroc"),
    **dict.fromkeys(("recall", "tpr"), "sensitivity"),
    **dict.fromkeys(("precision", "positive_predictive_value"), "ppv"),
    "negative_predictive_value": "npv",
    "brier_score": "brier",
    "delta_auc": "delta_auroc",
    "mean_absolute_error": "mae",
    "r2": "r_squared",
}


def no_such_metric(name: str) -> str:
    meant = meant_by(name)
    return f"there is no metric '{name}'; " + (f"did you mean '{meant}'?" if meant else "GET /v1/metrics lists them")


def check_standard(standard: Standard | None) -> None:
    """No plan could satisfy one that names an unknown metric."""
    for place, criterion in enumerate((standard and standard.criteria) or []):
        if criterion.metric not in METRICS:
            raise Invalid(f"standard.criteria[{place}].metric: {no_such_metric(criterion.metric)}")


def meant_by(name: str) -> str | None:
    """The metric of which the name is a synonym, or a slip of spelling in a long word."""
    words = re.findall("[a-z0-9]+", name.lower())
    if (plain := "_".join(words)) in _SYNONYMS:
        return _SYNONYMS[plain]
    return next((known for known in METRICS if _spelt_alike(words, known.split("_"))), None)


def _spelt_alike(words: list[str], known: list[str]) -> bool:
    return "".join(words) == "".join(known) or (
        len(words) == len(known)
        and all(
            word == other or (len(other) > 5 and SequenceMatcher(None, word, other).ratio() >= 0.85)
            for word, other in zip(words, known, strict=True)
        )
    )
