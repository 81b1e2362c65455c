"""The baseline's shortfalls that speak against a model, and not against one study alone. They go on its record."""

from collections.abc import Collection, Iterator
from itertools import islice

from foreseal.approval.dossier import Dossier
from foreseal.approval.margins import BEFORE_OUTCOMES
from foreseal.approval.trials import harmful_differences, shows_harm
from foreseal.schema.findings import FailedSites
from foreseal.schema.standards import Shortfall
from foreseal.wording import counted, listed

COPY, FEWEST_FOR_A_COPY = 0.999, 30
_SURELY_HIGH = 0.85
"""A few later events can all come first by luck, and the lower limit for them is then under this."""


def model_faults(dossier: Dossier, metrics: Collection[str] | None = None) -> Iterator[Shortfall]:
    """In any analysis that bears on the verdict. With `metrics`, only a failure on one of them counts at the sites."""
    analyses = [("", dossier), *((f" in the analysis '{id}'", each) for id, each in dossier.further)]
    for _, each in analyses:
        yield from _sites(each, metrics)
    yield from islice((found for where, each in analyses for found in _implausible(each, where)), 1)
    yield from _harm(dossier)


def _sites(dossier: Dossier, metrics: Collection[str] | None) -> Iterator[Shortfall]:
    if (report := dossier.report) is None:
        return
    bearing = {each.id for each in dossier.plan.criteria if metrics is None or each.metric in metrics}
    at_sites, in_batches = (
        FailedSites.of([each for each in failures or [] if each.criterion in bearing])
        for failures in (report.site_failures, report.batch_failures)
    )
    # Only the AUROC can be far higher across sites than at any of them.
    across = (each for each in report.met_only_across_sites if (each.metric, each.rule) == ("auroc", "interval"))
    if at_sites.are_widespread:
        which = "" if 2 * at_sites.failed >= at_sites.sites else ", which have half of the patients or more"
        yield Shortfall(
            code="site_failure",
            detail=f"{at_sites.named} is not met at {at_sites.failed} of {counted(at_sites.sites, 'site')}{which}.",
            remedy="Find out why the sites differ. Refit the model, or recalibrate it if calibration failed. To "
            "use it at some sites alone, validate it there, under a standard that accepts this evaluation. If the "
            "sites differ only in their patients, as a clinic and a ward do, a standard can accept this.",
        )
    elif missed := next((each.id for each in across if each.id in bearing), None):
        yield Shortfall(
            code="site_failure",
            detail=f"'{missed}' is met across the sites, but their pooled result clearly misses it.",
            remedy="The model tells sites apart better than the patients of one site. If it is meant to rank "
            "patients across sites, a standard can accept this.",
        )
    if in_batches.have_half_the_patients:
        files = listed(sorted({name for each in report.batch_failures or [] for name in each.failed}))
        yield Shortfall(
            code="site_failure",
            detail=f"{in_batches.named} is not met in {files}, with half of the patients or more.",
            remedy="Check that each batch holds all the patients of its period, with their outcomes linked. If one "
            "does not, the custodian retracts or corrects the report. Otherwise a standard can accept this.",
        )


def _implausible(dossier: Dossier, analysis: str) -> Iterator[Shortfall]:
    def estimate(metric: str) -> float:
        result = dossier.result(metric)
        return result.estimate or 0 if result else 0

    if dossier.report is None:
        return
    sample = dossier.report.sample
    by_rank = (dossier.report.rank_correlation or 0) ** 2
    if dossier.outcome == "continuous":
        fewest, fit = sample.patients, max(estimate("r_squared"), by_rank)
    else:
        with_event, without = sample.patients_with_event or 0, sample.rows - (sample.events or 0)
        # The AUROC of a yes-or-no decision is the mean of its sensitivity and specificity.
        fewest = min(with_event, without)
        of_decisions = (estimate("sensitivity") + estimate("specificity")) / 2
        fit = max(estimate("auroc"), of_decisions, dossier.report.final_auroc or 0, by_rank)
        # These are of the model's own predictions, without the comparator's help and without a lead time.
        for own in dossier.report.baseline or []:
            sure = own.id == BEFORE_OUTCOMES and own.status == "met" and (own.lower or 0) > _SURELY_HIGH
            if (sure or own.id in ("better_than_chance", "as_predicted")) and own.estimate is not None:
                fit = max(fit, (1 + own.estimate) / 2 if own.metric == "youden_index" else own.estimate)
    copied = dossier.report.copied_at or []
    if (overall := fit >= COPY and fewest >= FEWEST_FOR_A_COPY) or copied:
        where = "" if overall else f" in these sites or batches: {listed(copied)}"
        yield Shortfall(
            code="implausible",
            detail=f"The predictions{analysis} are as good as a copy of the outcome{where}.",
            remedy="Look for the outcome among the model's inputs. If it is not there, a standard can accept this.",
        )


def _harm(dossier: Dossier) -> Iterator[Shortfall]:
    """A model can predict well and still do harm, so no other criterion or analysis makes up for this."""
    if dossier.report and shows_harm(dossier.report):
        where = "" if any(harmful_differences(dossier.report)) else ", at half of the sites or of their patients"
        yield Shortfall(
            code="harm",
            detail=f"The interval for the difference between the arms lies wholly on the worse side{where}.",
            remedy="If the arms were swapped, the custodian retracts the report, and the study can be mended in a new "
            "plan. If the harm is within an agreed margin, and is outweighed, a standard can accept harm.",
        )
