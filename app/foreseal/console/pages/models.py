"""Models, and each one's record over its versions and over time."""

from collections import defaultdict
from collections.abc import Sequence

from starlette.responses import Response

from foreseal.console import statuses
from foreseal.console.lists import searched
from foreseal.console.routing import Routes
from foreseal.console.templating import day
from foreseal.console.visit import Visit
from foreseal.render.forests import ticks
from foreseal.render.outline import Cell, Forest, ForestGroup, ForestRow
from foreseal.render.reading import Reading
from foreseal.render.sections.model import describe_model
from foreseal.render.strips import axis_around, strip
from foreseal.schema.listing import ModelFilter
from foreseal.service.protocol.studies import ModelLook, get_model_overview
from foreseal.stats.metrics import METRICS
from foreseal.wording import percent, with_interval

routes = Routes()


@routes.page("/models")
def all_models(visit: Visit) -> Response:
    found = searched(visit, ModelFilter, visit.facts.models.listed, lambda each: f"{each.row.name} {each.row.version}")
    return visit.render("models.html", found=found)


@routes.page("/models/{id}", heavy=True)
def model(visit: Visit) -> Response:
    history, overview = visit.facts.models.get(visit.id), get_model_overview(visit.deployment, visit.caller, visit.id)
    # The numbers of a report that was retracted or corrected are no longer evidence.
    standing = [look for look in overview.looks if look.evaluation.verdict not in ("retracted", "superseded")]
    reports = [look.report for look in reversed(standing) if look.report]
    estimated = {each.metric for report in reports for each in report.results if each.estimate is not None}
    offered = {name: each.label for name, each in METRICS.items() if name in estimated}
    wanted = [visit.query.text("metric"), *(each.metric for report in reports for each in report.criteria), *offered]
    metric = next((name for name in wanted if name in offered), None)
    return visit.render(
        "model.html",
        history=history,
        overview=overview,
        described=describe_model(history.row.frozen, None),
        offered=offered,
        metric=metric,
        plot=metric and _record_plot(standing, metric),
    )


def _record_plot(looks: Sequence[ModelLook], metric: str) -> Forest | None:
    found = [(look, each) for look in looks if look.report and (each := Reading(look.report, []).result(metric))]
    if not found:
        return None
    ideal = METRICS[metric].ideal
    rules = [float(ideal)] if isinstance(ideal, int | float) else []
    axis = axis_around([result for _, result in found], rules)
    versions: defaultdict[str, list[ForestRow]] = defaultdict(list)
    for look, result in sorted(found, key=lambda pair: pair[0].model.entry):
        assert look.report is not None
        months = dict.fromkeys(
            month.replace("-", "\N{NON-BREAKING HYPHEN}") for month in look.report.sample.period or ()
        )
        when = " to ".join(months) or f"unblinded {day(look.evaluation.unblinded_at)}"
        threshold = f", at {percent(result.threshold)}" if result.threshold else ""
        value = Cell(with_interval(result), statuses.of_evaluation(look.evaluation).label + threshold)
        row = ForestRow(Cell(look.dataset_name, when), value, strip(axis, result, rules), summary=False)
        versions[f"{look.model.name}, version {look.model.version}"].append(row)
    return Forest(
        METRICS[metric].label,
        "Each version's reports, in the order of their unblinding, with their patients' dates. The dot is the estimate "
        "and the line its interval. Retracted, superseded and withheld results are left out.",
        [ForestGroup(title, rows) for title, rows in versions.items()],
        ticks(axis),
    )
