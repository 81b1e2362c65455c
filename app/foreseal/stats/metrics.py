"""The metric table. Plan validation, the engine, `GET /v1/metrics` and reports' labels all read it."""

from functools import partial
from math import inf

from foreseal.schema.datasets import OutcomeKind
from foreseal.schema.results import MetricInfo
from foreseal.stats import boundary, calibration, classification, comparison, continuous, discrimination, trial, utility
from foreseal.stats.metric import Formula, Metric, Needs
from foreseal.stats.window import Side, on_side

SHARE = (0.0, 1.0)
POSITIVE = (0.0, inf)
NET_BENEFIT = "net true positives per patient"
UTILITY = "units of benefit per patient"
AVOIDED = "interventions per patient"
OUTCOME = "outcome units"
AT_THRESHOLD = Needs.ACTIONS | Needs.THRESHOLD


def _events(estimator: Formula) -> dict[OutcomeKind, Formula]:
    return {"binary": estimator, "time_to_event": estimator}


def _values(estimator: Formula) -> dict[OutcomeKind, Formula]:
    return {"continuous": estimator}


def _any(estimator: Formula) -> dict[OutcomeKind, Formula]:
    return _events(estimator) | _values(estimator)


_useful = partial(Metric, claim="modelled_utility")
_benefit = partial(_useful, needs=AT_THRESHOLD, unit=NET_BENEFIT, span=(-inf, 1.0), ideal="higher")
_utility = partial(_useful, needs=Needs.ACTIONS, unit=UTILITY, ideal="higher")
_cost = partial(_utility, span=POSITIVE, ideal="lower")
_valid = partial(Metric, claim="clinical_validity")
_agreement = partial(_valid, needs=Needs.ACTIONS, unit="proportion", span=SHARE, ideal="higher", scale="logit")
_fit = partial(_valid, needs=Needs.RISKS)
_boundary = partial(_valid, needs=AT_THRESHOLD | Needs.RANKING | Needs.AS_PREDICTED)
_trial = partial(Metric, needs=Needs.TRIAL, claim="demonstrated_benefit")
_theirs = partial(_agreement, needs=Needs.ACTIONS | Needs.COMPARATOR, ideal=None, claim=None)
_paired = partial(_valid, needs=Needs.ACTIONS | Needs.COMPARATOR, unit="proportion", span=(-1.0, 1.0), ideal="higher")

_OF_FLAGS = {
    "sensitivity": ("Sensitivity", classification.sensitivity),
    "specificity": ("Specificity", classification.specificity),
    "ppv": ("Positive predictive value", classification.ppv),
    "npv": ("Negative predictive value", classification.npv),
}
_SIDES: tuple[Side, ...] = ("below", "above")

# fmt: off
_TABLE = (
    _benefit("net_benefit", "Net benefit",
             "True positives less false positives weighted by the threshold odds, per patient, less the model's cost.",
             _events(utility.net_benefit)),
    _benefit("net_benefit_comparator", "Net benefit of the comparator",
             "The net benefit of acting as the comparator does.",
             _events(utility.net_benefit_comparator), ideal=None),
    _benefit("net_benefit_all", "Net benefit of treating all",
             "The net benefit of acting on everyone.",
             _events(utility.net_benefit_all), ideal=None),
    _benefit("delta_net_benefit", "Net benefit over the comparator",
             "The model's net benefit less the comparator's, on the same patients.",
             _events(utility.delta_net_benefit), span=(-inf, inf)),
    _benefit("delta_net_benefit_best", "Net benefit over the best alternative",
             "The model's net benefit less the highest of the comparator's, treating all and treating none.",
             _events(utility.delta_net_benefit_best)),
    _benefit("standardized_net_benefit", "Standardized net benefit",
             "Net benefit as a share of what a perfect model would have, which is the prevalence.",
             _events(utility.standardized_net_benefit), unit="ratio"),
    _benefit("interventions_avoided", "Interventions avoided",
             "Unneeded actions that the model avoids against treating all, net of the events that it misses.",
             _events(utility.interventions_avoided), unit=AVOIDED),
    _benefit("net_benefit_at_capacity", "Net benefit at capacity",
             "Net benefit when only the highest predictions that fit the capacity are acted on.",
             _events(utility.net_benefit_at_capacity), needs=AT_THRESHOLD | Needs.CAPACITY),
    _utility("expected_utility", "Expected utility",
             "The benefit of needed actions less the harm of unneeded ones, per patient, less the model's cost.",
             _events(utility.expected_utility)),
    _utility("delta_expected_utility", "Expected utility over the comparator",
             "The model's expected utility less the comparator's, on the same patients.",
             _events(utility.delta_expected_utility)),
    _utility("delta_expected_utility_all", "Expected utility over treating all",
             "The model's expected utility less that of acting on everyone, on the same patients.",
             _events(utility.delta_expected_utility_all)),
    _utility("break_even_cost", "Break-even cost",
             "The cost per patient at which the model is worth just as much as the comparator.",
             _events(utility.break_even_cost)),
    _cost("expected_cost", "Expected cost",
          "The benefit forgone in missed events plus the harm of unneeded actions, per patient, plus the model's cost.",
          _events(utility.expected_cost)),
    _cost("expected_cost_all", "Expected cost of treating all",
          "The harm of acting on every patient without the event, per patient.",
          _events(utility.expected_cost_all), ideal=None),
    _cost("expected_cost_none", "Expected cost of treating none",
          "The benefit forgone by acting on no patient with the event, per patient.",
          _events(utility.expected_cost_none), ideal=None),

    _agreement("sensitivity", "Sensitivity",
               "The share of events that the model acts on.",
               _any(classification.sensitivity)),
    _agreement("specificity", "Specificity",
               "The share of non-events that the model leaves alone.",
               _any(classification.specificity)),
    _agreement("ppv", "Positive predictive value",
               "The risk of the event where the model acts.",
               _any(classification.ppv)),
    _agreement("npv", "Negative predictive value",
               "The chance of no event where the model does not act.",
               _any(classification.npv)),
    _agreement("youden_index", "Youden's index",
               "Sensitivity plus specificity, less 1. It is 0 where the model's actions are unrelated to the outcome.",
               _events(classification.youden_index), unit="ratio", span=(-1.0, 1.0), scale="identity"),
    _agreement("accuracy", "Accuracy",
               "The share of actions that match the outcome. It counts a missed event and a false alarm alike.",
               _events(classification.accuracy)),
    _agreement("action_rate", "Action rate",
               "The share of rows where the model acts.",
               _events(classification.action_rate), ideal=None, claim=None),
    _agreement("decisions_changed", "Decisions changed",
               "The share of rows where the model and the comparator act differently.",
               _events(classification.decisions_changed), ideal=None, claim=None),
    _agreement("prevalence", "Prevalence",
               "The share with the event, or its risk by the horizon.",
               _events(classification.prevalence), needs=Needs.NOTHING, ideal=None, claim=None),

    *(_theirs(f"{name}_comparator", f"{label} of the comparator",
              f"The {label.lower()} of acting as the comparator does.",
              _events(comparison.of_comparator(formula)))
      for name, (label, formula) in (_OF_FLAGS | {"action_rate": ("Action rate", classification.action_rate)}).items()),
    _paired("delta_sensitivity", "Sensitivity over the comparator",
            "The model's sensitivity less the comparator's, on the same patients.",
            _events(comparison.delta_sensitivity)),
    _paired("delta_specificity", "Specificity over the comparator",
            "The model's specificity less the comparator's, on the same patients.",
            _events(comparison.delta_specificity)),
    _paired("delta_action_rate", "Action rate over the comparator",
            "The share of rows where the model acts, less that where the comparator does.",
            _events(comparison.delta_action_rate), ideal=None, claim=None),
    _theirs("auroc_comparator", "AUROC of the comparator",
            "The AUROC of the comparator's score, before its cutoff.",
            _events(comparison.auroc_comparator), needs=Needs.COMPARATOR_RANKING, unit="probability"),
    _paired("delta_auroc", "AUROC over the comparator",
            "The model's AUROC less the comparator's, on the same patients.",
            _events(comparison.delta_auroc), needs=Needs.RANKING | Needs.COMPARATOR_RANKING, unit="probability"),
    _theirs("brier_comparator", "Brier score of the comparator",
            "The mean squared difference between the comparator's risk and the outcome.",
            _events(comparison.brier_comparator), needs=Needs.COMPARATOR_RISKS, unit="squared probability",
            scale="identity"),
    _paired("delta_brier", "Brier score over the comparator",
            "The model's Brier score less the comparator's, on the same patients. Below 0, the model is the better.",
            _events(comparison.delta_brier), needs=Needs.RISKS | Needs.COMPARATOR_RISKS, unit="squared probability",
            ideal="lower"),
    *(_agreement(f"{name}_{side}", f"{label} {side} the window",
                 f"The {label.lower()} of predicting that a value lies {side} the window.",
                 _values(on_side(side, formula)), needs=Needs.ACTIONS | Needs.WINDOW)
      for side in _SIDES for name, (label, formula) in _OF_FLAGS.items()),

    _agreement("auroc", "AUROC",
               "The chance that a row with the event has a higher prediction than one without. Ties count half.",
               _events(discrimination.auroc), needs=Needs.RANKING, unit="probability"),
    _fit("brier", "Brier score",
         "The mean squared difference between predicted risk and outcome.",
         _events(calibration.brier), unit="squared probability", span=SHARE, ideal="lower"),
    _fit("scaled_brier", "Scaled Brier score",
         "The share by which the Brier score is below that of predicting the prevalence for everyone.",
         _events(calibration.scaled_brier), unit="ratio", span=(-inf, 1.0), ideal="higher"),
    _fit("oe_ratio", "Observed over expected",
         "The observed risk over the mean predicted risk.",
         _events(calibration.oe_ratio), unit="ratio", span=POSITIVE, ideal=1.0, scale="log"),
    _fit("calibration_intercept", "Calibration intercept",
         "The shift in log odds that would make the predicted risks right on average.",
         _events(calibration.calibration_intercept), unit="log odds", ideal=0.0),
    _fit("calibration_slope", "Calibration slope",
         "The slope of the outcome on the prediction, in log odds for a risk. Below 1, predictions are too extreme.",
         _events(calibration.calibration_slope) | _values(continuous.calibration_slope), unit="slope", ideal=1.0),
    _fit("recalibration_intercept", "Recalibration intercept",
         "The intercept of the line in log odds whose slope is the calibration slope.",
         _events(calibration.recalibration_intercept), unit="log odds", ideal=0.0),
    _fit("ici", "Integrated calibration index",
         "The mean distance from predicted risk to the calibration curve. Chance alone keeps it above 0.",
         _events(calibration.ici), unit="probability", span=SHARE, ideal="lower", has_interval=False),

    _boundary("risk_at_threshold", "Observed risk at the threshold",
              "The risk where the model starts to act: the calibration curve's, or that level's own for a score.",
              _events(boundary.risk_at_threshold), unit="probability", span=SHARE, scale="logit"),
    _boundary("risk_near_threshold", "Observed risk near the threshold",
              "The threshold, plus the mean of observed less predicted among the risks within half a logit of it.",
              _events(boundary.risk_near_threshold), needs=AT_THRESHOLD | Needs.RANKING | Needs.RISKS,
              unit="probability", span=SHARE),
    _boundary("calibration_boundary", "Calibration boundary",
              "The prediction at which the calibration curve's risk reaches the threshold.",
              _events(boundary.calibration_boundary), unit="prediction"),
    _boundary("boundary_disagreement", "Boundary disagreement",
              "The share of rows where the model's action is not the one that the calibration curve calls for.",
              _events(boundary.boundary_disagreement), unit="proportion", span=SHARE, ideal="lower",
              has_interval=False),
    _boundary("net_benefit_lost", "Net benefit lost to miscalibration",
              "The net benefit given up in the rows where the model's action and the calibration curve disagree.",
              _events(boundary.net_benefit_lost), unit=NET_BENEFIT, span=POSITIVE, ideal="lower",
              claim="modelled_utility", has_interval=False),

    _fit("mean_error", "Mean error",
         "The mean of predicted less observed.",
         _values(continuous.mean_error), unit=OUTCOME, ideal=0.0),
    _fit("mae", "Mean absolute error",
         "The mean distance between predicted and observed.",
         _values(continuous.mae), unit=OUTCOME, span=POSITIVE, ideal="lower", scale="log"),
    _fit("rmse", "Root mean squared error",
         "The root of the mean squared difference between predicted and observed.",
         _values(continuous.rmse), unit=OUTCOME, span=POSITIVE, ideal="lower", scale="log"),
    _fit("r_squared", "R squared",
         "The share by which the squared error is below that of predicting the mean outcome for everyone.",
         _values(continuous.r_squared), unit="ratio", span=(-inf, 1.0), ideal="higher"),
    _fit("geometric_mean_ratio", "Geometric mean ratio",
         "The geometric mean of predicted over observed.",
         _values(continuous.geometric_mean_ratio), unit="ratio", span=POSITIVE, ideal=1.0, scale="log"),
    _fit("fold_error", "Fold error",
         "The typical factor between predicted and observed: exp of the mean absolute log ratio.",
         _values(continuous.fold_error), unit="ratio", span=(1.0, inf), ideal="lower", scale="log"),
    _fit("within_fold", "Share within the fold limit",
         "The share of predictions within the plan's factor of the observed value, 2 unless it says otherwise.",
         _values(continuous.within_fold), unit="proportion", span=SHARE, ideal="higher", scale="logit"),

    _trial("risk_difference", "Risk difference",
           "The risk in the model arm less that in the comparator arm, by assignment.",
           _events(trial.risk_difference), unit="probability", span=(-1.0, 1.0)),
    _trial("mean_difference", "Mean difference",
           "The mean outcome in the model arm less that in the comparator arm, by assignment.",
           _values(trial.mean_difference), unit=OUTCOME),
)
# fmt: on

METRICS = {metric.name: metric for metric in _TABLE}


def describe_metrics() -> list[MetricInfo]:
    return [metric.info for metric in _TABLE]
