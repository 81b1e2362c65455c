"""Whether a trial's arms can be taken as randomised. Any prognostic column would otherwise show a benefit."""

from foreseal.schema.datasets import Columns
from foreseal.schema.matching import column_key
from foreseal.schema.plans import Trial


def is_randomised(trial: Trial | None, columns: Columns, *, separate_custodian: bool) -> bool:
    """Only whoever holds the data can know. Where that is not the plan's author, the dataset has to say so."""
    if trial is None or not trial.randomised:
        return False
    if columns.randomised_arm is None:
        return not separate_custodian
    return column_key(columns.randomised_arm) == column_key(trial.column)
