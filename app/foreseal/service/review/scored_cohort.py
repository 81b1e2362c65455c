"""A plan together with its tables: everything that can be worked out blind, and without regard to other plans."""

from collections.abc import Container
from dataclasses import dataclass

from foreseal.engine.analysis_set.blind_set import BlindAnalysisSet
from foreseal.engine.analysis_set.predictions import Scored, score
from foreseal.engine.analysis_set.selection import select
from foreseal.integrity.linkage.development import Overlap
from foreseal.integrity.linkage.records import Mask
from foreseal.schema.plans import ModelComparator, Plan
from foreseal.schema.predictors import Onnx
from foreseal.schema.study import Study
from foreseal.service.cohorts import cohort_records, development_records, load_cohort, load_outcome_index
from foreseal.service.deployment import Deployment
from foreseal.service.lookup import find, named_by
from foreseal.store.database import Database
from foreseal.store.tables import Attachment, DatasetRow, FileRow, ModelRow
from foreseal.tables import Source, Table, read_predictions


@dataclass(frozen=True)
class Subjects:
    """What a plan refers to."""

    plan: Plan
    model: ModelRow
    dataset: DatasetRow
    comparator: ModelRow | None

    @property
    def study(self) -> Study:
        comparator = self.comparator and self.comparator.document
        return Study(
            plan=self.plan, model=self.model.document, dataset=self.dataset.document, comparator_model=comparator
        )

    @property
    def predictions_file(self) -> str | None:
        return self.plan.predictions.file if self.plan.predictions else None

    @property
    def erasable(self) -> list[str]:
        """Those whose erasure ends the plan."""
        return [id for id in (self.model.id, self.dataset.id, self.predictions_file) if id]


def subjects_of(database: Database, plan: Plan) -> Subjects:
    with named_by("model"):
        model = find(database, ModelRow, plan.model)
    with named_by("dataset"):
        dataset = find(database, DatasetRow, plan.dataset)
    comparator = plan.decision and plan.decision.comparator
    with named_by("decision.comparator.model"):
        rival = find(database, ModelRow, comparator.model) if isinstance(comparator, ModelComparator) else None
    return Subjects(plan, model, dataset, rival)


def load_predictions(deployment: Deployment, study: Study) -> Table | None:
    """Errors quote the file's cells, so this is first called when its uploader registers the plan."""
    supplied = study.plan.predictions
    if supplied is None or supplied.file is None:
        return None
    source = Source("the predictions file", deployment.blobs.read(supplied.file))
    return read_predictions(source, study.dataset, supplied.column, deployment.limits, supplied.format)


def score_cohort(deployment: Deployment, study: Study, cohort: Table) -> Scored:
    blobs, limits = deployment.blobs, deployment.limits
    predictors = [model.predictor for model in (study.model, study.comparator_model) if model]
    artifacts = {predictor.file: blobs.read(predictor.file) for predictor in predictors if isinstance(predictor, Onnx)}
    return score(study, cohort, load_predictions(deployment, study), artifacts, limits)


class Casefile:
    def __init__(
        self, deployment: Deployment, subjects: Subjects, cohort: Attachment, outcomes: Attachment | None
    ) -> None:
        self.deployment = deployment
        self.subjects = subjects
        self.study = subjects.study
        self.cohort = cohort
        self.sha256 = find(deployment.database, FileRow, cohort.file).sha256
        self._table = load_cohort(deployment, cohort)
        self._outcomes = load_outcome_index(deployment, outcomes) if outcomes else None
        self.records = cohort_records(deployment, self._table, self.study.dataset)
        listed = development_records(deployment, subjects.model, self.study.dataset)
        self.development = Overlap(self.records, listed) if listed else None
        self.scored = score_cohort(deployment, self.study, self._table)
        self._whole: BlindAnalysisSet | None = None

    def same_outcome(self, name: str) -> bool:
        return name.casefold() == self.study.dataset.outcome.name.casefold()

    def same_bytes(self, digests: Container[str | None], sheet: str | None) -> bool:
        """Whether the cohort is one of those files, unless it is surely another sheet than the one declared there."""
        read = self._table.sheet
        return self.sha256 in digests and (read is None or sheet is None or read.casefold() == sheet.casefold())

    def blind_set(self, exposed: Mask | None) -> BlindAnalysisSet:
        """The rows to analyse. `exposed` are those that the plan leaves out because they would fail prior_exposure."""
        if exposed is not None:
            return self._select({"exposed": exposed})
        if self._whole is None:
            self._whole = self._select({})
        return self._whole

    def _select(self, removed: dict[str, Mask]) -> BlindAnalysisSet:
        if self.development and "development" in self.study.plan.design.exclude:
            removed = {"development": self.development.patients, **removed}
        return select(self.study, self._table, self.scored, self._outcomes, removed, self.deployment.limits)
