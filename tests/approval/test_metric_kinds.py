from foreseal.approval.metric_kinds import (
    HIGHER_IS_BETTER,
    IDEALS,
    LOWER_IS_BETTER,
    OF_PREDICTIONS,
    SQUARED_ERROR,
    TRIAL,
    UTILITY,
    VALIDITY,
)
from foreseal.stats.metrics import METRICS

NOT_ABOUT_THE_MODELS_MERIT = {
    *("prevalence", "action_rate", "decisions_changed"),
    *("net_benefit_comparator", "net_benefit_all", "expected_cost_all", "expected_cost_none"),
    *(f"{name}_comparator" for name in ("sensitivity", "specificity", "ppv", "npv", "action_rate", "auroc", "brier")),
    "delta_action_rate",
}


def test_every_metric_with_an_interval_is_classified_once():
    kinds = [VALIDITY, SQUARED_ERROR, UTILITY, TRIAL, NOT_ABOUT_THE_MODELS_MERIT]
    for name, metric in METRICS.items():
        assert sum(name in kind for kind in kinds) == metric.has_interval, name
    assert {METRICS[name].claim for name in UTILITY} == {"modelled_utility"}


def test_each_metrics_better_side_is_the_one_that_the_statistics_give():
    sides = dict.fromkeys(HIGHER_IS_BETTER, "higher") | dict.fromkeys(LOWER_IS_BETTER, "lower") | IDEALS
    assert sides == {name: METRICS[name].ideal for name in OF_PREDICTIONS if METRICS[name].ideal is not None}
