"""A model's record: every evaluation of one artifact or set of coefficients, under any name and on any dataset."""

from typing import Literal, get_args

from pydantic import AwareDatetime

from foreseal.schema.base import Omitted, Record
from foreseal.schema.criteria import Contrast, Levels

Verdict = Literal["met", "not_met", "inconclusive", "not_independent"]
WithheldVerdict = Literal["continue", "not_passed"]
"""All that a stage or an attempt tells, unless it ends its study."""
WITHHELD = get_args(WithheldVerdict)
SignedVerdict = Verdict | WithheldVerdict
CurrentVerdict = SignedVerdict | Literal["retracted", "superseded"]
"""The verdict that a report was signed with, unless a retraction or a correction has ended it since."""
Threshold = float | Literal["per_patient"]
Fault = Literal["harm", "harmful_decisions", "implausible", "site_failure"]
"""A shortfall that speaks against the model, and not against one study alone."""


class MissedCriterion(Record):
    """What a retest must meet."""

    id: Omitted[str] = None
    """Absent where it stands for harm, about which the plan had not asked."""
    analysis: Omitted[str] = None
    """Absent for the primary one."""
    horizon: Omitted[float] = None
    second_horizon: Omitted[bool] = None
    """True if that was not the horizon of the primary analysis."""
    metric: str
    threshold: Omitted[float] = None
    subgroup: Omitted[Levels] = None
    contrast: Omitted[Contrast] = None
    levels: Omitted[list[str]] = None
    """For a criterion on every level, those in which it was missed. A retest must have them."""
    question: str
    """A digest of the metric with its settings, threshold and subgroup."""
    unit: Omitted[str] = None
    """That of a continuous outcome, where the bounds or the flag are in it. A retest must have the same."""
    use: Omitted[str] = None
    """Where harm may have come of the plan's cutoff, cost and so on, their digest. Other uses need no retest."""
    competing: Omitted[bool] = None
    """True if the outcome had competing events. A retest that censors them would estimate a higher risk."""
    repeats: Omitted[bool] = None
    """True if it was judged on the highest or the mean of several rows. A retest then needs several too."""
    weighted: Omitted[bool] = None
    """True if it was judged with weights. Only then may a retest have any."""
    at_sites: Omitted[bool] = None
    """True if it was missed at half of the sites. A retest then needs several."""
    least_rows: Omitted[int] = None
    """If it was missed at sites or in batches, three quarters of that study's size. Fewer could overlook that."""
    at_least: Omitted[float] = None
    at_most: Omitted[float] = None


class AskedCriterion(Record):
    metric: str
    subgroup: Omitted[Levels] = None
    contrast: Omitted[Contrast] = None
    horizon: Omitted[float] = None
    topic: str
    """A digest of the metric with its settings and subgroup, but not its threshold or cutoff."""


class RecordedEvaluation(Record):
    evaluation: str
    verdict: CurrentVerdict | None
    """Null while there is no report."""
    plan: str
    model: Omitted[str] = None
    dataset: Omitted[str] = None
    """Another project's evaluation has neither of these two, and no `finding`."""
    unblinded_at: AwareDatetime
    finding: Literal["met", "failed", "undecided"] | None
    """`failed` if an interval criterion was not met, and `undecided` if the report shows neither that nor `met`."""
    not_shown: Omitted[list[str]] = None
    """The shortfalls for which it is `undecided`, where it was met and nothing else makes it so."""
    fault: Omitted[Fault] = None
    """The shortfall for which it is `failed`, where no interval criterion says so."""
    further_faults: Omitted[list[Fault]] = None
    harmful_uses: Omitted[list[str]] = None
    """A digest of each threshold, with its cutoff, cost and so on, under which acting on the model did harm."""
    retracted_by_custodian: Omitted[bool] = None
    """True for a report or a stage that its dataset's custodian retracted, even one who gains by that."""
    set_aside: bool
    """True if a custodian who has no plan of their own for the model retracted or corrected the report."""
    follows: list[str]
    """The model's own plans on the same patients that were registered before this one."""
    mends: Omitted[list[str]] = None
    """The earlier plans whose place this one took, as a mended study."""
    contradicts: Omitted[list[str]] = None
    """Those of `follows` whose approval this study refutes, on other data for the same outcome."""
    rejected: Omitted[bool] = None
    """True while a reviewer's rejection of it stands."""
    related: Omitted[bool] = None
    """True if it is of another model. Where the two differ only by recalibration, `finding` is about the criteria that
    recalibration cannot change, and null if those have none to give."""
    on_its_trial: Omitted[bool] = None
    """True if that other model was evaluated on a trial of this one, and the report shows harm."""
    failed_at: Omitted[Threshold] = None
    """For a related model, the threshold at which its decisions failed or did harm. Recalibration answers
    that failure only in a plan that is judged at the same threshold, and acts only at it or at `acted_at`."""
    acted_at: Omitted[list[Threshold]] = None
    """Beside `failed_at`, the other thresholds at which that study's plan acts, or another study failed."""
    missed: Omitted[list[MissedCriterion]] = None
    """Present where that study's failure awaits a retest. The criteria that it missed, overall or at its sites, and
    one for each harm. A later plan must meet them."""
    fitted: Omitted[bool] = None
    """True if the model was last fitted to this report, which is set aside. The line stays, so `missed` counts."""
    asked: Omitted[list[AskedCriterion]] = None
    """For an attempt that did not pass, what the report of a later one at that holdout must show."""
    restored: Omitted[bool] = None
    """True if its data predates a restore that could not tell what was lost, and no custodian has confirmed it."""


class ModelRecord(Record):
    """The predicate of a signed statement. It says how the model's evaluations stood at one moment."""

    origin: str
    identity: str
    """The SHA-256 of the model's artifact or, where it has none, the digest of its predictor."""
    issued_at: AwareDatetime
    log_size: int
    evaluations: list[RecordedEvaluation]
