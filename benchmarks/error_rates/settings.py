"""The settings of the study, by design. Numbers of events are approximate means."""

from benchmarks.error_rates.biased_designs import (
    HiddenMisses,
    Leaving,
    Missing,
    MissingValues,
    Points,
    Recurring,
    RuleOut,
    Sites,
    Zeros,
)
from benchmarks.error_rates.contrasts import TwoLevels, TwoLevelsFollowed, TwoLevelsOfValues
from benchmarks.error_rates.populations import (
    Binary,
    Bump,
    CaseControl,
    Continuous,
    Holdout,
    Survival,
    Trial,
    UnevenlyFollowed,
    Verified,
    Watched,
)

RARE = {"centre": -4.6, "threshold": 0.02}
UNCOMMON = {"centre": -3.4, "threshold": 0.05}
EVEN = {"centre": 0.0, "threshold": 0.5}
SHARP = {"centre": -4.5, "spread": 3.0, "threshold": 0.1}
OVERFITTED = {"shift": -0.7, "slope": 0.6}
ERRORS = ("mean_error", "mae", "rmse", "r_squared", "calibration_slope")
EQUAL = (("records", "equal"),)
OLDER = {"older_model": True, "only": ("auroc_comparator", "delta_auroc", "brier_comparator", "delta_brier")}
TOGETHER = {"older_model": True, "only": ("sensitivity", "delta_sensitivity", "delta_specificity", "delta_net_benefit")}
SIDES = tuple(f"{name}_{side}" for name in ("sensitivity", "specificity", "ppv", "npv") for side in ("below", "above"))
SKEWED = ("net_benefit", "delta_net_benefit", "interventions_avoided", "expected_cost", "brier", "ppv", "prevalence")
FOR_POWER = {"only": ("delta_net_benefit", "auroc")}
QUARTERS = (0.25, 0.5, 0.75, 1)

PLAIN = ("binary", "repeated", "weighted", "case_control", "time_to_event", "continuous", "trial")
"""The designs that are compared with a bootstrap of the textbook estimates."""

DESIGNS = {
    "binary": [
        Binary("15 events in 75, t 0.2", 75),
        Binary("15 events in 800, t 0.02, against treat all", 800, treat_all=True, **RARE),
        Binary("30 events in 60, t 0.5", 60, **EVEN),
        Binary("40 events in 400, AUROC 0.95, t 0.1", 400, **SHARP),
        Binary("60 events in 1,000, t 0.05, against treat all", 1000, treat_all=True, **UNCOMMON),
        Binary("100 events in 600, t 0.2, overfitted", 600, **OVERFITTED),
        Binary("400 events in 4,000, AUROC 0.95, t 0.1", 4000, **SHARP),
        Binary("1,000 events in 2,000, t 0.5", 2000, **EVEN),
        Binary("20 events in 100, own benefit and harm", 100, own_stakes=True),
        Binary("200 events in 1,000, own benefit and harm", 1000, own_stakes=True),
        HiddenMisses("100 events in 600, AUROC 0.96, 2% of them ranked lowest", 600, centre=-6, spread=6),
        Binary("30 events in 150, against an older model", 150, **OLDER),
        Binary("400 events in 2,000, against an older model", 2000, **OLDER),
        Binary("60 events in 300, as a second reader", 300, combine="or", **TOGETHER),
    ],
    "repeated": [
        Binary("100 patients, uneven rows, against an older model", 100, rows=5, uneven=True, **OLDER),
        Binary("15 patients of 8 rows", 15, rows=8),
        Binary("40 patients of 5 rows, t 0.5", 40, rows=5, **EVEN),
        Binary("60 patients, uneven rows", 60, rows=6, uneven=True),
        Binary("200 patients, uneven rows, t 0.05", 200, rows=5, uneven=True, **UNCOMMON),
        Binary("500 patients, uneven rows, overfitted", 500, rows=4, uneven=True, **OVERFITTED),
        Watched("200 patients, 10 rows for each of 20 with the event", 200, **SHARP),
        Watched("400 patients, 10 rows for each of 35 acted on", 400, centre=-3, closely="risk"),
        HiddenMisses("150 patients of 6 rows, 2% of the ill wholly missed", 150, rows=6, correlation=0.9, **SHARP),
        Recurring("600 patients of 6 rows that change together, 2% with an event in each", 600, rows=6),
    ],
    "weighted": [
        Binary("80 events in 400, lognormal weights, against an older model", 400, weights="lognormal", **OLDER),
        Binary("30 events in 150, lognormal weights", 150, weights="lognormal"),
        Binary("60 events in 1,000, t 0.05, lognormal weights", 1000, weights="lognormal", **UNCOMMON),
        Binary("400 events in 2,000, lognormal weights", 2000, weights="lognormal"),
        Binary("40 events in 200, target population", 200, weights="target"),
        Binary("200 events in 1,000, target population", 1000, weights="target"),
        Binary("300 patients of 4 rows, lognormal weights", 300, rows=4, weights="lognormal"),
        Verified("4,000 patients, 1 in 20 of the low risks verified", 4000, centre=-5, spread=2.8, threshold=0.05),
    ],
    "case_control": [
        CaseControl("50 cases, 100 controls, against an older model", 150, cases=50, **OLDER),
        CaseControl("15 cases, 60 controls, t 0.05", 75, cases=15, **UNCOMMON),
        CaseControl("50 cases, 50 controls, t 0.2", 100, cases=50),
        CaseControl("300 cases, 300 controls, t 0.02", 600, cases=300, **RARE),
    ],
    "time_to_event": [
        Survival("400 patients, 50% lost, against an older model", 400, censored=0.5, **OLDER),
        Survival("15 events in 90, 30% lost", 90),
        Survival("35 events in 300, 80% lost", 300, censored=0.8),
        Survival("45 events in 1,000, t 0.05, 50% lost, competing", 1000, censored=0.5, competing=0.2, **UNCOMMON),
        Survival("300 events in 1,000, t 0.5, 80% lost, competing", 1000, censored=0.8, competing=0.2, **EVEN),
        Survival("300 patients of 3 rows, target population, 50% lost", 300, rows=3, weights="target", censored=0.5),
        UnevenlyFollowed("1,000 patients, 90% of those acted on lost", 1000, censored=0.9, treat_all=True),
        UnevenlyFollowed("1,000 patients, 95% of the others lost", 1000, censored=0.95, lost_if_acted_on=False),
    ],
    "continuous": [
        Continuous("150 patients of 3 rows, a window", 150, rows=3, flag_below=17, only=SIDES),
        Continuous("100 patients, 1% of errors ten times larger, capped", 100, errors="outliers", cap=12, only=ERRORS),
        Continuous("400 patients, 1% of errors ten times larger, capped", 400, errors="outliers", cap=30, only=ERRORS),
        Continuous("15 patients, skewed errors", 15, errors="skewed"),
        Continuous("40 patients, normal errors", 40),
        Continuous("40 patients, skewed errors", 40, errors="skewed"),
        Continuous("60 patients, skewed errors", 60, errors="skewed"),
        Continuous("80 patients, proportional errors", 80, errors="proportional"),
        Continuous("80 patients, skewed errors", 80, errors="skewed"),
        Continuous("200 patients, skewed errors", 200, errors="skewed"),
        Continuous("1,000 patients, skewed errors", 1000, errors="skewed"),
        Continuous("1,000 patients, normal errors", 1000),
        Continuous("80 patients, uneven rows, skewed errors", 80, rows=6, uneven=True, errors="skewed"),
        Continuous(
            "240 patients, uneven rows, target population",
            240,
            rows=4,
            uneven=True,
            weights="target",
            errors="proportional",
            cap=20,
        ),
        Continuous(
            "300 patients, lognormal weights, proportional errors", 300, weights="lognormal", errors="proportional"
        ),
    ],
    "trial": [
        Trial("15 events in 120", 120),
        Trial("30 events in 600, 1 to 2", 600, risks=(0.03, 0.06), allocation=3),
        Trial("1,000 events in 4,000", 4000, risks=(0.22, 0.28)),
        Trial("60 events in 600, 50% lost", 600, outcome="time"),
        Trial("30 events in 600, 97% lost", 600, outcome="time", risks=(0.1, 0.1), censored=0.97),
        Trial("50 events in 400, lognormal weights", 400, weights="lognormal"),
        Trial("8 clusters of 40", 8, rows=40, correlation=0.1),
        Trial("16 uneven clusters, 3% events", 16, rows=60, uneven=True, correlation=0.1, risks=(0.03, 0.03)),
        Trial("40 clusters of 30, 1 to 3, 5% events", 40, rows=30, correlation=0.2, risks=(0.05, 0.05), allocation=4),
        Trial("20 uneven clusters", 20, rows=40, uneven=True, correlation=0.1),
        Trial("60 uneven clusters, 1 to 2", 60, rows=20, uneven=True, correlation=0.3, allocation=3),
        Trial("240 patients of 12 rows, recurring events, 1 to 3", 240, rows=12, recurring=True, allocation=4),
        Trial("30 normal outcomes", 30, outcome="value"),
        Trial("60 skewed outcomes", 60, outcome="value", skew=1),
        Trial("150 skewed outcomes, 1 to 2", 150, outcome="value", skew=1, allocation=3),
        Trial("125 skewed outcomes, 1 to 4, no effect", 125, outcome="value", skew=1, allocation=5, ratio=1),
        Trial(
            "20 uneven clusters, skewed outcomes", 20, rows=40, uneven=True, correlation=0.1, outcome="value", skew=1
        ),
    ],
    "missing": [
        Missing("1,000 patients, outcomes for 95% whom care refers and 15% of the rest", 1000),
        Missing("5,000 patients, the same", 5000),
        Missing("600 patients, outcomes for 95% whom the model flags and 40% of the rest", 600, follows="model"),
        Missing("2,000 patients, more gaps as risk rises", 2000, follows="risk", **OVERFITTED),
        Missing("2,000 patients, more gaps at both ends of risk", 2000, follows="extremes"),
        Missing("200 patients, 10% missing by chance", 200, follows="chance"),
        Missing("400 patients, uneven rows that weigh each patient the same", 400, rows=4, uneven=True, design=EQUAL),
        Missing("1,500 patients, lognormal weights", 1500, weights="lognormal", follows="model"),
        MissingValues("400 values, half of the lower ones missing", 400, errors="proportional"),
    ],
    "leaving": [
        Leaving("2,000 patients, hazard ratio 1.5, 40% lost", 2000, censored=0.4),
        Leaving("5,000 patients, hazard ratio 2, overfitted", 5000, censored=0.4, ratio=2, **OVERFITTED),
        Leaving("150 patients, hazard ratio 1.5", 150, censored=0.4),
        Leaving(
            "1,000 patients, t 0.05, low risks leave, competing",
            1000,
            censored=0.5,
            ratio=0.6,
            competing=0.2,
            **UNCOMMON,
        ),
        Leaving("2,000 patients, a ratio of 2 for two years only", 2000, censored=0.5, ratio=2, shape="early"),
        Leaving("2,000 patients, both ends of risk leave", 2000, censored=0.4, ratio=1.3, shape="u"),
        Leaving("2,000 patients, the frail leave, adjusted for", 2000, censored=0.4, ratio=2, shape="frail"),
        Leaving(
            "500 patients of 3 rows, lognormal weights, yearly visits", 500, rows=3, weights="lognormal", shape="yearly"
        ),
        Leaving(
            "1,000 patients, hazard ratio 1.15, taken as independent",
            1000,
            censored=0.4,
            ratio=1.15,
            censoring="independent",
        ),
    ],
    "new_sites": [
        Sites("4 sites of 250", 1000, sites=4),
        Sites("6 uneven sites, 3,000 patients", 3000, sizes=0.8),
        Sites(
            "12 uneven sites, 600 patients of 3 rows, lognormal weights",
            600,
            sites=12,
            sizes=0.5,
            rows=3,
            weights="lognormal",
        ),
        Sites("30 uneven sites, 3,000 patients", 3000, sites=30, sizes=1),
        Sites("9 sites that differ twice as much, 2,000 patients", 2000, sites=9, sizes=0.5, variation=2, only=SKEWED),
    ],
    "threshold": [
        Points("3,000 patients, points score", 3000),
        Points("20,000 patients, points score", 20_000),
        RuleOut("2,000 patients, rule-out, risk has a floor", 2000),
        RuleOut("10,000 patients, rule-out, risk has a floor", 10_000),
        RuleOut("10,000 patients, rule-out, risk drops away", 10_000, bend="drop"),
        RuleOut("10,000 patients, rule-out, low risks too low", 10_000, bend="step"),
        RuleOut("40,000 patients, rule-out, low risks too low", 40_000, bend="step"),
        Zeros("2,000 patients, 1% of risks exactly 0", 2000),
    ],
    "contrasts": [
        TwoLevels("400 patients, a fifth in one level", 400, share=0.2),
        TwoLevels("2,000 patients, even levels", 2000),
        TwoLevels("300 patients of 4 rows, in both levels", 300, rows=4, by_row=True),
        TwoLevels("600 patients of 2 rows, lognormal weights", 600, rows=2, weights="lognormal", share=0.3),
        TwoLevelsFollowed("800 patients, time to event, 40% lost", 800),
        TwoLevelsOfValues("400 values, skewed errors, twice as large in one level", 400, errors="skewed"),
    ],
    "stages": [
        Binary("2,000 patients, 4 even looks", 2000, looks=QUARTERS, only=(*FOR_POWER["only"], "calibration_slope")),
        Binary(
            "1,500 patients, t 0.05, looks at 10%, 55%, 70% and 100%",
            1500,
            looks=(0.1, 0.55, 0.7, 1),
            treat_all=True,
            **UNCOMMON,
            **FOR_POWER,
        ),
        Binary("500 patients, 10 even looks", 500, looks=tuple(n / 10 for n in range(1, 11)), only=("sensitivity",)),
        Binary("2,000 patients planned, ended at 60% after 2 looks", 2000, looks=(0.2, 0.5, 0.6), **FOR_POWER),
        Binary("600 patients, uneven rows, 4 even looks", 600, rows=4, uneven=True, looks=QUARTERS, **FOR_POWER),
        Leaving(
            "1,500 patients, time to event, 40% lost, looks at 30%, 75% and 100%",
            1500,
            censored=0.4,
            looks=(0.3, 0.75, 1),
            **FOR_POWER,
        ),
        Continuous("400 values, skewed errors, 4 even looks", 400, errors="skewed", looks=QUARTERS, only=("mae",)),
    ],
    "attempts": [
        Holdout("1,000 patients, 5 attempts", 1000, only=("auroc", "net_benefit", "calibration_slope")),
        Holdout("600 patients, 20 attempts", 600, attempts=20),
    ],
    "power": [
        Binary("200 patients", 200, **FOR_POWER),
        Binary("200 patients of 5 rows", 200, rows=5, **FOR_POWER),
        Binary("1,000 patients", 1000, **FOR_POWER),
        Binary("1,000 patients of 5 rows", 1000, rows=5, **FOR_POWER),
        Binary("1,000 patients of 5 rows on average", 1000, rows=5, uneven=True, **FOR_POWER),
        Binary("1,000 patients, t 0.5", 1000, **EVEN, **FOR_POWER),
        Binary("1,000 patients, t 0.05, against treat all", 1000, treat_all=True, **UNCOMMON, **FOR_POWER),
        Binary(
            "1,000 patients of 5 rows, t 0.05, against treat all", 1000, rows=5, treat_all=True, **UNCOMMON, **FOR_POWER
        ),
        Binary("1,000 patients of 5 rows, AUROC 0.95", 1000, rows=5, **SHARP, **FOR_POWER),
        Binary("5,000 patients", 5000, **FOR_POWER),
    ],
    "band": [
        Bump("350 patients, local bump", 350, centre=-2, spread=1.3),
        Bump("700 patients, local bump", 700, centre=-2, spread=1.3),
        Bump("1,500 patients, local bump", 1500, centre=-2, spread=1.3),
        Bump("5,000 patients, local bump", 5000, centre=-2, spread=1.3),
        Bump("20,000 patients, local bump", 20_000, centre=-2, spread=1.3),
        Bump("100,000 patients, local bump", 100_000, centre=-2, spread=1.3),
        Bump("5,000 patients, 2% events, calibrated", 5000, height=0, **RARE),
        Bump("5,000 patients, 2% events, local bump", 5000, **RARE),
        Bump("7,500 patients, 2% events, local bump", 7500, **RARE),
        Bump("20,000 patients, 2% events, local bump", 20_000, **RARE),
        Bump("200,000 patients, 0.5% events, local bump", 200_000, centre=-6.2, spread=1.3, threshold=0.02),
    ],
}
