"""The settings of a plan to which a standard holds it.

Any model is within a fold of 100, and has a fine PPV where the prevalence is said to be 95%. So a setting that the
standard names must have that value, and one that would change what a bound means must otherwise keep its default.
"""

from collections.abc import Iterator

from foreseal.approval import metric_kinds
from foreseal.approval.dossier import Dossier
from foreseal.schema.base import canonical
from foreseal.schema.matching import column_key, name_key
from foreseal.schema.plans import USUAL_FOLD
from foreseal.schema.standards import RequiredSettings, Standard
from foreseal.wording import listed

Unmet = Iterator[tuple[str, str]]
"""Each is what the standard requires and the study lacks, and what to do about it."""

_PARTS = {
    "analysis": ("fold", "error_cap", "calibration_knots", "censoring"),
    "design": (
        *("prevalence", "weights", "target_population", "horizon", "lead_time", "records", "unit", "below_limit"),
        "sites",
    ),
    "decision": (
        *("combine", "cutoff", "benefit", "harm", "comparator", "cost", "capacity", "flag_below", "flag_at_or_above"),
    ),
}
_DEFAULTS = {"fold": USUAL_FOLD, "censoring": "adjusted", "sites": "these"}
_COLUMNS = ("weights", "unit")
_NAMED_WITH = {"unit": "records", "flag_below": "flag_at_or_above", "flag_at_or_above": "flag_below"}
"""Each must be left out where the standard names only the other, whose meaning it would change."""


def unmet_settings(dossier: Dossier, standard: Standard) -> Unmet:
    wanted, changed = standard.settings or RequiredSettings(), _bounds_changed_by(dossier, standard)
    for part, name in ((part, name) for part, names in _PARTS.items() for name in names):
        value = getattr(wanted, name)
        if _meaning(name, value) == _meaning(name, getattr(getattr(dossier.plan, part), name, None)):
            continue
        if value is not None:
            yield f"{part}.{name} to be {canonical(value).decode()}", "Give the plan that value before unblinding."
        elif name in _NAMED_WITH and getattr(wanted, _NAMED_WITH[name]) is not None:
            yield f"{part}.{name} to be left out", f"It changes what the standard's {_NAMED_WITH[name]} means."
        elif metrics := changed.get(name):
            yield (
                f"its bounds on {listed(sorted(metrics))} to hold under another {part}.{name} than the plan's",
                "Use the value in the standard's settings, or the default where it has none. If the plan's value is "
                "right, the standard's holder can put it there.",
            )
    if wanted.outcome_unit and name_key(dossier.outcome_unit or "") != name_key(wanted.outcome_unit):
        yield f"an outcome in {wanted.outcome_unit}", "Use a dataset in that unit, or a standard for this one."


def _meaning(name: str, value: object) -> object:
    if value is None:
        return _DEFAULTS.get(name)
    return column_key(str(value)) if name in _COLUMNS else value


def _bounds_changed_by(dossier: Dossier, standard: Standard) -> dict[str, set[str]]:
    """For each setting, the metrics whose bounds in the standard it would give another meaning."""
    criteria = standard.criteria or []
    bounded = {each.metric for each in criteria if (each.at_least, each.at_most) != (None, None)}
    bounded |= {"delta_net_benefit"} if "modelled_utility" in (standard.claims or []) else set()
    if dossier.plan.decision and dossier.plan.decision.per_patient:  # a column sets each threshold
        by_stakes = bounded - {"auroc"}
    elif standard.settings and standard.settings.cost:
        by_stakes = bounded & metric_kinds.UTILITY
    else:
        by_stakes = {
            each.metric for each in criteria if each.at_least or each.at_most
        } & metric_kinds.IN_UNITS_OF_BENEFIT
    return {
        "fold": bounded & {"within_fold"},
        "error_cap": bounded & metric_kinds.SQUARED_ERROR,
        "calibration_knots": bounded & {"risk_at_threshold", "calibration_boundary"},
        "prevalence": bounded - metric_kinds.AT_ANY_PREVALENCE,
        "combine": bounded - {"auroc"},
        # A cutoff moves the model's actions away from the threshold. Only utility pays for that.
        "cutoff": {each.metric for each in criteria if each.threshold} & bounded - metric_kinds.UTILITY,
        **dict.fromkeys(("benefit", "harm"), by_stakes),
        **dict.fromkeys(("censoring", "weights", "target_population"), bounded),
    }
