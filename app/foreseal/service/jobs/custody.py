"""Whether a plan's authors prove to have held the outcomes, as one does who uploads a whole extract for predictions.

A column's name cannot show that, and its values may be compared only after the unblinding.
"""

from contextlib import suppress

from foreseal.schema.access import SYSTEM
from foreseal.schema.errors import BadData, TooLarge
from foreseal.schema.formats import Format
from foreseal.schema.report import Blinding
from foreseal.service.deployment import Deployment
from foreseal.service.reading import read_outcomes
from foreseal.service.review.outcome_facts import StoredCohort
from foreseal.store.histories import EvaluationHistory


def blinding_after_look(deployment: Deployment, evaluation: EvaluationHistory) -> Blinding:
    blinding = evaluation.row.circumstances.blinding
    if (blinding.separate_custodian or blinding.outcomes_after_plan) and _uploaded_outcomes(deployment, evaluation):
        lost = {"separate_custodian": False, "outcomes_after_plan": False, "held_by_registrant": None}
        return blinding.model_copy(update=lost)
    return blinding


def _uploaded_outcomes(deployment: Deployment, evaluation: EvaluationHistory) -> bool:
    """In any file of predictions that they have named for this dataset, in any version of any plan."""
    row, dataset, files = evaluation.row, evaluation.dataset, deployment.facts(SYSTEM).files
    formats = {
        supplied.file: supplied.format or Format()
        for plan in deployment.exposure.plans_on([row.dataset])
        for version in plan.versions
        if version.entry < row.entry and version.principal in evaluation.plan.authors
        if (supplied := version.document.predictions) and supplied.file
    }
    assert dataset.cohort is not None
    cohort, document = StoredCohort(deployment, dataset, dataset.cohort), dataset.row.document
    undated = document.outcome.model_copy(update={"date": None})
    for id in formats.keys() - files.erased(formats):
        described = document.model_copy(update={"outcome": undated, "format": formats[id]})
        with suppress(BadData, TooLarge):
            if cohort.is_repeated_in(read_outcomes(deployment, files.get(id), described, to_seal=False)):
                return True
    return False
