"""What an analysis yields, before any claim is made from it. A report holds every field of it."""

from collections.abc import Callable, Collection
from typing import Literal, NamedTuple, Self

from foreseal.schema.base import Omitted, Record
from foreseal.schema.characteristics import Counts
from foreseal.schema.curves import Curves
from foreseal.schema.results import (
    JudgedCriterion,
    MetricInfo,
    Result,
    SampleSummary,
    SensitivityAnalysis,
    SiteAnalysis,
    SiteResult,
    lies_outside,
)

Distortion = Literal["exclusions", "weights", "site", "batch", "period"]


class SiteFailure(Record):
    """An interval criterion that is `not_met` at some sites, at a confidence corrected for the number of sites."""

    criterion: str
    failed: list[str]
    """Those that are too small to name are numbered instead."""
    sites: int
    """How many sites were large enough to judge."""
    share: Omitted[float] = None
    """The failed sites' part of all the patients."""


class FailedSites(NamedTuple):
    """Those that fail any of some criteria. Two bounds on one metric can be written as two criteria."""

    criteria: list[str]
    failed: int
    sites: int
    share: float
    """At least this part of the patients is at them."""

    @classmethod
    def of(cls, failures: Collection[SiteFailure]) -> Self:
        counted, share = set[str](), 0.0
        for each in sorted(failures, key=lambda each: each.share or 0, reverse=True):
            if counted.isdisjoint(each.failed):
                counted, share = counted.union(each.failed), share + (each.share or 0)
        failed = len({site for each in failures for site in each.failed})
        sites = min((each.sites for each in failures), default=0)
        return cls([each.criterion for each in failures], failed, max(sites, failed), share)

    @classmethod
    def among(cls, sites: Collection[SiteResult], fails: Callable[[SiteResult], bool]) -> Self:
        """By the results that a report shows for each."""
        failed = [each.patients for each in sites if fails(each)]
        return cls([], len(failed), len(sites), sum(failed) / max(sum(each.patients for each in sites), 1))

    @property
    def have_half_the_patients(self) -> bool:
        return self.share >= 0.5

    @property
    def are_widespread(self) -> bool:
        """Half of the sites or more, or sites that have half of the patients."""
        return bool(self.failed) and (2 * self.failed >= self.sites or self.have_half_the_patients)

    @property
    def named(self) -> str:
        return " or ".join(f"'{each}'" for each in self.criteria)


class Harm(Record):
    """Acting on the model is clearly worse than a default, at 95% and for these sites."""

    against: Literal["treat_all", "treat_none"]
    threshold: Omitted[float] = None
    scope: Omitted[Literal["sites", "batches", "capacity"]] = None
    """Half of the sites, sites or batches with half of the patients, or the capacity. Without it, the whole cohort."""


class Findings(Record):
    results: list[Result]
    criteria: list[JudgedCriterion]
    baseline: Omitted[list[JudgedCriterion]] = None
    """What every standard asks, whatever the plan's criteria: `better_than_chance`, `beats_treat_all` and
    `beats_treat_none`, each where the plan allows it, and
    `beats_comparator` under `decision.combine`. They do not count towards the verdict."""
    harms: Omitted[list[Harm]] = None
    missed_before_outcomes: Omitted[list[str]] = None
    """The criteria of the plan or the baseline that rest on predictions which may have followed their outcome."""
    distortions: Omitted[list[Distortion]] = None
    """What seems to have made the event rarer or commoner, where undoing that overturns a criterion.
    The report's own list covers its further analyses, which have none."""
    rank_correlation: Omitted[float] = None
    """Spearman's, between the predictions and a value or the events' times, without weights. It shows a copy."""
    between_arms: Omitted[Result] = None
    """A trial's difference at 95%, without weights and at these sites, where the plan's is another. It shows harm."""
    harm_at_sites: Omitted[bool] = None
    """True if the model's arm did clearly worse at half of a trial's sites, or at sites with half of its patients."""
    of_comparator: Omitted[list[Result]] = None
    """The comparator's accuracy, in the same way as `between_arms`. It shows one that is no better than chance."""
    over_comparator: Omitted[Result] = None
    """The gain in utility over it, at 95% and for these sites, where the plan's own intervals are others."""
    final_auroc: Omitted[float] = None
    """For a time to event, the plain AUROC for having the event at any time. It shows a copy of the status."""
    errors_capped: Omitted[float] = None
    """Under `analysis.error_cap`, the share of the rows whose error is larger."""
    sites: Omitted[list[SiteAnalysis]] = None
    """Present where two or more sites are large enough to name, or one is that has half of the patients."""
    site_failures: Omitted[list[SiteFailure]] = None
    batch_failures: Omitted[list[SiteFailure]] = None
    """The same for the files of a cohort that came in batches, where those that fail have half of the patients."""
    copied_at: Omitted[list[str]] = None
    """The sites, and the files of a cohort that came in batches, whose predictions are as good as a copy."""
    counts: Omitted[Counts] = None
    """Present where the plan has a decision and no row is censored."""
    metrics: list[MetricInfo]
    curves: Curves
    sensitivity_analyses: list[SensitivityAnalysis]
    remarks: list[str]
    """What a reader should know about how the numbers were computed."""

    @property
    def met_only_across_sites(self) -> list[JudgedCriterion]:
        """The criteria on the whole cohort that are met, and that the pooled result of the sites clearly misses."""
        pooled = {(each.metric, each.threshold): each.pooled for each in self.sites or []}
        met = (each for each in self.criteria if each.status == "met" and not (each.subgroup or each.contrast))
        return [
            each
            for each in met
            if (typical := pooled.get((each.metric, each.threshold)))
            and lies_outside(each, typical.lower, typical.upper)
        ]


class FurtherFindings(Findings):
    """Those of one of the plan's further analyses."""

    id: str
    title: Omitted[str] = None
    sample: SampleSummary
