"""One look per patient: what earlier unblindings mean for a plan. "Before" is always log order."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
import sqlalchemy as sa

from foreseal.integrity.evidence import Cause, Exposure
from foreseal.integrity.linkage.records import Mask
from foreseal.schema.datasets import Dataset
from foreseal.schema.errors import Erased, Invalid
from foreseal.schema.report import OtherPlan
from foreseal.service.cohorts import load_cohort
from foreseal.service.lookup import PlanHistory, plan_history, supplied
from foreseal.service.review.exposed import ExposedRows, load_exposed_rows
from foreseal.service.review.lost_unblindings import forgotten_exposures
from foreseal.service.review.overlapping_cohorts import Relative
from foreseal.service.review.scored_cohort import Casefile, score_cohort, subjects_of
from foreseal.store.tables import Attachment, DatasetRow, Erasure, EvaluationRow, FileRow, ModelRow, PlanVersion


@dataclass(frozen=True)
class Neighbour:
    """Another plan, on a cohort that holds some of these patients."""

    plan: PlanHistory
    relative: Relative
    same_outcome: bool
    same_predictor: bool


@dataclass(frozen=True)
class Look:
    """A neighbour's unblinding."""

    neighbour: Neighbour
    evaluation: EvaluationRow
    exposed: ExposedRows
    rows: Mask
    """Those of this cohort whose patients it exposed."""


class Neighbourhood:
    """The other plans on a plan's patients, as of when this was made."""

    def __init__(self, case: Casefile, relatives: list[Relative], plan: str | None) -> None:
        self._case = case
        self._plan = plan
        self._database = case.deployment.database
        self._alike: dict[tuple[int, int], bool] = {}
        self._neighbours = [neighbour for relative in relatives for neighbour in self._plans_on(relative)]
        self._looks = [look for look in map(self._look, self._neighbours) if look and look.rows.any()]

    def exposed_since(self, entry: int) -> list[str]:
        """The evaluations, later than that entry, that exposed any of these patients for this outcome."""
        return [
            look.evaluation.id for look in self._looks if look.neighbour.same_outcome and look.evaluation.entry > entry
        ]

    def exposures(self, frozen: int) -> list[Exposure]:
        """`frozen` is the entry at which the plan and its files last changed."""
        judged = [exposure for look in self._looks for exposure in self._judge(look, frozen) if exposure.rows.any()]
        return [*judged, *self._same_file(), *forgotten_exposures(self._case, frozen)]

    def other_plans(self, analysed: Mask) -> list[OtherPlan]:
        found = {
            neighbour.plan.current.plan: neighbour
            for neighbour in self._neighbours
            if neighbour.same_outcome and (neighbour.relative.link.shared() & analysed).any()
        }
        return [
            OtherPlan(
                id=id,
                title=neighbour.plan.current.document.title,
                model=neighbour.plan.current.model,
                same_model=neighbour.same_predictor,
                state=neighbour.plan.state,
            )
            for id, neighbour in sorted(found.items(), key=lambda item: item[1].plan.versions[0].entry)
        ]

    def _judge(self, look: Look, frozen: int) -> Iterator[Exposure]:
        exposure = partial(Exposure, look.evaluation.id)
        if not look.neighbour.same_outcome:
            yield exposure("other_outcome", look.rows)
            return
        # The very same file holds no new episode, whichever of its columns is now called the date.
        same_rows = self._same_bytes(look.evaluation, look.neighbour.relative.dataset)
        returning = look.neighbour.relative.link.returning(look.rows, look.exposed.rows) & (not same_rows)
        yield exposure("returning", returning)
        rows = look.rows & ~returning
        if look.evaluation.entry < frozen:
            yield exposure("before_plan", rows)
        elif look.neighbour.same_predictor or self._predicts_alike(look.neighbour, look.exposed.predictions):
            yield exposure("same_model", rows)
        elif self._obscured(look):
            yield exposure("erased", rows)
        else:
            spare = self._with_spare_plan(look.evaluation.entry)
            yield exposure("spare_plan", rows & spare)
            yield exposure("rival", rows & ~spare)

    def _obscured(self, look: Look) -> bool:
        """Whether predictions that the last two rules need, the look's or a waiting plan's, have been erased since."""
        others = look.evaluation.circumstances.other_plans
        plans = [other.id for other in others if other.state == "registered" and other.id != self._plan]
        needed = (Erasure.subject == PlanVersion.dataset) | (Erasure.subject == PlanVersion.predictions_file)
        waiting = sa.select(Erasure.entry).join(PlanVersion, needed).where(PlanVersion.plan.in_(plans))
        lost = self._database.first(waiting.where(Erasure.entry > look.evaluation.entry))
        return lost is not None or isinstance(look.neighbour.relative.source, EvaluationRow)

    def _with_spare_plan(self, then: int) -> Mask:
        """The rows on which this same model had another plan waiting, at that place in the log."""
        rows = np.zeros(len(self._case.records.ids), bool)
        for neighbour in self._neighbours:
            version, cohort = neighbour.plan.waiting_at(then), neighbour.relative.source
            if version and neighbour.same_outcome and isinstance(cohort, Attachment):
                attached = supplied(self._database, cohort.dataset).before(then).cohort
                if attached and attached.entry == cohort.entry and self._same_model(neighbour, version, cohort):
                    rows |= neighbour.relative.link.shared()
        return rows

    def _same_model(self, neighbour: Neighbour, version: PlanVersion, cohort: Attachment) -> bool:
        key = version.entry, cohort.entry
        if not neighbour.same_predictor and key not in self._alike:
            self._alike[key] = self._predicts_alike(neighbour, self._predictions(version, cohort))
        return neighbour.same_predictor or self._alike[key]

    def _same_file(self) -> Iterator[Exposure]:
        """Looks at these very bytes, under another namespace, that matching by content could not follow."""
        copies = sa.select(Attachment.dataset).join(FileRow).where(FileRow.sha256 == self._case.sha256)
        looks = sa.select(EvaluationRow, DatasetRow.document, ModelRow.identity).join(DatasetRow).join(ModelRow)
        known = {neighbour.relative.source.dataset for neighbour in self._neighbours}
        for evaluation, dataset, identity in self._database.rows(looks.where(DatasetRow.id.in_(copies))):
            same_outcome = self._case.same_outcome(dataset.outcome.name)
            if same_outcome and self._same_bytes(evaluation, dataset) and evaluation.dataset not in known:
                cause: Cause = "same_model" if identity == self._case.subjects.model.identity else "same_file"
                yield Exposure(evaluation.id, cause, np.ones(len(self._case.records.ids), bool))

    def _same_bytes(self, evaluation: EvaluationRow, dataset: Dataset) -> bool:
        digests = [file.sha256 for file in evaluation.circumstances.data.files]
        return self._case.same_bytes(digests, dataset.format.sheet)

    def _predictions(self, version: PlanVersion, cohort: Attachment) -> pl.Series | None:
        deployment, study = self._case.deployment, subjects_of(self._database, version.document).study
        try:
            return score_cohort(deployment, study, load_cohort(deployment, cohort)).prediction
        except (Invalid, Erased):  # a plan that cannot be scored was no choice
            return None

    def _predicts_alike(self, neighbour: Neighbour, theirs: pl.Series | None) -> bool:
        mine = self._case.scored.prediction
        return mine is not None and theirs is not None and neighbour.relative.link.same_predictions(mine, theirs)

    def _plans_on(self, relative: Relative) -> Iterator[Neighbour]:
        query = sa.select(PlanVersion.plan, ModelRow.identity).join(ModelRow).where(PlanVersion.version == 1)
        query = query.where(PlanVersion.dataset == relative.source.dataset).order_by(PlanVersion.entry)
        same_outcome = self._case.same_outcome(relative.dataset.outcome.name)
        for plan, identity in self._database.rows(query):
            if plan != self._plan:
                same_predictor = identity == self._case.subjects.model.identity
                yield Neighbour(plan_history(self._database, plan), relative, same_outcome, same_predictor)

    def _look(self, neighbour: Neighbour) -> Look | None:
        evaluation, source, link = neighbour.plan.evaluation, neighbour.relative.source, neighbour.relative.link
        if evaluation is None:
            return None
        if isinstance(source, EvaluationRow):
            looked = source.id == evaluation.id
            exposed = ExposedRows(np.ones(len(link.their_patients), bool), None)
        else:
            cohort = supplied(self._database, source.dataset).cohort
            looked = cohort is not None and cohort.entry == source.entry
            exposed = load_exposed_rows(self._case.deployment, evaluation)
        return Look(neighbour, evaluation, exposed, link.shared(exposed.rows)) if looked else None
