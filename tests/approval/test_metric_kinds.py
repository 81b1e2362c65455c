from foreseal.approval.metric_kinds import SQUARED_ERROR, TRIAL, UTILITY, VALIDITY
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
