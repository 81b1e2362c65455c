"""The reference standard must have been established without sight of the model's output."""

from foreseal.integrity.evidence import Evidence, Finding
from foreseal.schema.study import Study


def check(evidence: Evidence) -> Finding:
    return declared(evidence.study)


def declared(study: Study) -> Finding:
    if study.plan.context.reference_standard.independent_of_model:
        return Finding(
            "passed",
            "The plan states that the reference standard was independent of the model. No data can confirm it.",
        )
    return Finding(
        "failed",
        "The plan states that the reference standard was not independent of the model, so agreement with it can be "
        "circular. Have the outcomes established by people who cannot see the model's output.",
    )
