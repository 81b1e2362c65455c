"""Pooling verified reports of one model, from any deployments. Only signed estimates move, and no patient's data."""

from collections.abc import Hashable, Sequence

from foreseal.approval.metric_kinds import OVER_COMPARATOR
from foreseal.attest.verification import VerifiedReport
from foreseal.schema.base import digest
from foreseal.schema.errors import Invalid
from foreseal.schema.model_keys import model_key
from foreseal.schema.plans import ColumnComparator
from foreseal.schema.pooling import PooledReports, PooledStudy
from foreseal.schema.report import Report
from foreseal.schema.results import Interval, IntervalEstimate
from foreseal.stats.estimate import Undefined
from foreseal.stats.metric import Metric, Needs
from foreseal.stats.metrics import METRICS
from foreseal.stats.pooling import for_pooling, pool

_STANDING = ("met", "not_met", "inconclusive")


def pool_reports(reports: Sequence[VerifiedReport], metric: str, threshold: float | None = None) -> PooledReports:
    """By the meta-analysis that pools a report's sites. Without `threshold`, it is at the plans' own."""
    if metric not in METRICS:
        raise Invalid(f"there is no metric '{metric}'")
    _require_poolable(reports, METRICS[metric])
    info, results = METRICS[metric], [each.result(metric, threshold=threshold) for each in reports]
    _require_one("threshold", [each.threshold for each in results])
    usable = []
    for verified, result in zip(reports, results, strict=True):
        if (found := for_pooling(info, result)) is None:
            raise Invalid(f"{verified.report.evaluation} has no estimate of {metric} with a standard error")
        usable.append(found)
    try:
        pooled = pool([each[0] for each in usable], [each[1] for each in usable], info.scale)
    except Undefined as error:
        raise Invalid(str(error)) from None

    def within_range(*numbers: float) -> list[float]:
        return [min(max(number, info.span[0]), info.span[1]) for number in numbers]

    (estimate, lower, upper), (low, high) = (
        within_range(pooled.estimate, *pooled.limits),
        within_range(*pooled.prediction),
    )
    first = reports[0].report
    return PooledReports(
        model=f"{first.model.name}, version {first.model.version}",
        identity=_identity(reports[0]),
        metric=info.info,
        threshold=results[0].threshold,
        studies=[
            PooledStudy(
                **result.model_dump(include={"estimate", "lower", "upper"}),
                evaluation=each.report.evaluation,
                origin=each.report.origin,
                dataset=each.report.data.name,
                patients=each.report.sample.patients,
                verdict=each.verdict,
                stopped_early=bool(each.report.look.stage and not each.report.look.stage.last),
            )
            for each, result in zip(reports, results, strict=True)
        ],
        scale=info.scale,
        pooled=IntervalEstimate(estimate=estimate, lower=lower, upper=upper),
        tau=pooled.tau,
        prediction=Interval(lower=low, upper=high),
        left_out=_left_out(reports),
    )


def _require_poolable(reports: Sequence[VerifiedReport], metric: Metric) -> None:
    seen: dict[Hashable, str] = {}
    for each in reports:
        report = each.report
        if each.verdict not in _STANDING:
            raise Invalid(f"{report.evaluation} is {each.verdict.replace('_', ' ')}, so it cannot be pooled")
        files = [file.sha256 for file in report.data.files if file.part == "cohort" and file.sha256]
        own = [(report.origin, report.data.id), (report.origin, report.plan_id), *files]
        if earlier := next((seen[key] for key in own if key in seen), None):
            raise Invalid(f"{earlier} and {report.evaluation} share patients, who would be counted twice")
        seen |= dict.fromkeys(own, report.evaluation)
    for report in (each.report for each in reports):
        for other in report.other_plans:
            if shared := seen.get((report.origin, other.id)):
                raise Invalid(f"{shared} and {report.evaluation} share patients, who would be counted twice")
    _require_one("model", [_identity(each) for each in reports])
    _require_one("kind of outcome", [_outcome(each.report) for each in reports])
    settings = [_settings(each.report, metric) for each in reports]
    for name in settings[0]:
        _require_one(name, [each[name] for each in settings])


def _require_one(what: str, values: Sequence[Hashable]) -> None:
    if len(distinct := [str(value) for value in dict.fromkeys(values)]) > 1:
        raise Invalid(f"the reports must have the same {what}, and have {' and '.join(distinct[:2])}")


def _identity(verified: VerifiedReport) -> str:
    return verified.digests.get("artifact") or digest(verified.report.model.predictor)


def _outcome(report: Report) -> str:
    outcome, horizon = report.data.outcome, report.plan.design.horizon
    unit = getattr(outcome, "unit", "").casefold()
    return " ".join(str(part) for part in (outcome.kind, horizon, unit) if part)


def _settings(report: Report, metric: Metric) -> dict[str, Hashable]:
    """Those that change what the metric means. Each hospital may have its own name for a column."""
    plan, decision = report.plan, report.plan.decision
    settings: dict[str, Hashable] = {
        "analysis.fold": plan.analysis.fold_limit,
        "analysis.error_cap": plan.analysis.error_cap,
        "design.lead_time": plan.design.least_warning,
        "design.prevalence": plan.design.prevalence,
        "unit": "row" if plan.design.records == "all" and report.sample.rows > report.sample.patients else "patient",
    }
    if metric.has_threshold:
        names = ("cutoff", "combine", "flag_below", "flag_at_or_above")
        settings |= {f"decision.{name}": getattr(decision, name, None) for name in names}
    of_comparator = Needs.COMPARATOR | Needs.COMPARATOR_RANKING | Needs.COMPARATOR_RISKS
    if decision and (metric.name in OVER_COMPARATOR or metric.needs & of_comparator or decision.combine):
        comparator, rival = decision.comparator, report.comparator_model
        column = f"a column with the cutoff {comparator.cutoff}" if isinstance(comparator, ColumnComparator) else None
        settings["decision.comparator"] = (
            (model_key(rival), getattr(comparator, "cutoff", None)) if rival else column or str(comparator)
        )
    return settings


def _left_out(reports: Sequence[VerifiedReport]) -> list[str]:
    """A pooled report stands for its plan's earlier looks, and for any report that it corrects."""
    pooled = {(each.report.origin, each.report.plan_id) for each in reports}
    return list(
        dict.fromkeys(
            other.evaluation
            for each in reports
            for other in (each.record.evaluations if each.record else [])
            if not other.related and (each.report.origin, other.plan) not in pooled
        )
    )
