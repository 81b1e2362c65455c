"""The study's results as Markdown."""

from benchmarks.error_rates.settings import DESIGNS
from benchmarks.error_rates.simulation import false_approvals, metrics_of
from foreseal.stats.metrics import METRICS

TITLES = {
    "binary": "Binary",
    "repeated": "Repeated rows",
    "weighted": "Weights",
    "case_control": "Case-control",
    "time_to_event": "Time to event",
    "continuous": "Continuous",
    "trial": "Trial",
    "missing": "Missing outcomes",
    "leaving": "Uneven follow-up",
    "new_sites": "New sites",
    "threshold": "Scores and rule-out",
    "contrasts": "Contrasts",
}
HEADLINE = ("delta_net_benefit", "mae", "risk_difference", "mean_difference")


def _table(header, rows):
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))


def _percent(share):
    return f"{100 * share:.1f}"


def by_metric(results):
    def worst(design, name):
        rates = [false_approvals(found[name]) for found in results[design].values() if name in found]
        return _percent(max(rates)) if rates else ""

    rows = [[f"`{name}`", *(worst(design, name) for design in TITLES)] for name in METRICS]
    return _table(["Metric", *TITLES.values()], [row for row in rows if any(row[1:])])


def by_setting(results):
    def row(design, setting, found):
        worst = max(found, key=lambda name: false_approvals(found[name]))
        cells = [TITLES[design], setting, f"{_percent(false_approvals(found[worst]))} `{worst}`"]
        headline = next((found[name] for name in HEADLINE if name in found), None)
        if headline is None:
            return [*cells, "", "", "", ""]
        ours = _percent(false_approvals(headline)) if headline["decisive"] else "inconclusive"
        if "bootstrap" not in headline:
            return [*cells, ours, "", "", ""]
        widths = (f"{headline[whose]:.3g}" for whose in ("width", "bootstrap_width"))
        return [*cells, ours, _percent(headline["bootstrap"]), *widths]

    header = ["Design", "Setting", "Worst of all metrics", "Ours", "Bootstrap", "Our width", "Bootstrap width"]
    return _table(header, [row(design, *item) for design in TITLES for item in results[design].items() if item[1]])


def against_bootstrap(results):
    def row(name):
        found = [
            each[name] for design in TITLES for each in results[design].values() if "bootstrap" in each.get(name, {})
        ]
        if not found:
            return None
        ratios = sorted(each["width"] / each["bootstrap_width"] for each in found if each["bootstrap_width"])
        rates = max(map(false_approvals, found)), max(each["bootstrap"] for each in found)
        widths = ratios[0], ratios[len(ratios) // 2], ratios[-1]
        return [f"`{name}`", *map(_percent, rates), *(f"{ratio:.2f}" for ratio in widths)]

    header = ["Metric", "Our worst", "Bootstrap's worst", "Least width ratio", "Median", "Greatest"]
    return _table(header, filter(None, map(row, METRICS)))


def band(results):
    parts = ("covered", "lower_too_high", "upper_too_low")
    rows = [
        [name, *(_percent(found["risk_at_threshold"][part]) for part in parts)]
        for name, found in results["band"].items()
        if found
    ]
    return _table(["Setting", "Holds the truth", "Wholly above", "Wholly below"], rows)


def power(results):
    rows = [
        [
            setting,
            f"`{name}`",
            *(_percent(each[part]) for part in ("lower_too_high", "usual", "power")),
            f"{each['patients']:.2f}",
        ]
        for setting, found in results["power"].items()
        for name, each in found.items()
    ]
    header = ["Setting", "Metric", "Our false approvals", "Usual interval's", "Our power", "Patients needed"]
    return _table(header, rows)


def _series(found, columns):
    rows = [
        [setting, f"`{name}`", _percent(false_approvals(each)), *(_percent(each[part]) for part in columns)]
        for setting, metrics in found.items()
        for name, each in metrics.items()
    ]
    return _table(["Setting", "Metric", "False approvals", *columns.values()], rows)


def stages(results):
    return _series(results["stages"], {"power": "Power", "saved": "Saved", "saved_if_strong": "Saved, strong model"})


def attempts(results):
    return _series(results["attempts"], {"if_told_more": "If told one bit more"})


def progress(results):
    measured = [(each, results[design][each.name]) for design, settings in DESIGNS.items() for each in settings]
    whole = sum(set(metrics_of(setting)) <= set(found) for setting, found in measured)
    rates = [false_approvals(each) for _, found in measured for each in found.values()]
    cells = [f"{whole} of {len(measured)}", f"{len(rates):,}", _percent(max(rates))]
    return _table(["Settings measured in full", "Rates", "Worst rate"], [cells])


TABLES = (progress, power, stages, attempts, by_metric, against_bootstrap, by_setting, band)
