"""Whether a trial's arms can be taken as the plan gives them.

Any prognostic column would otherwise show a benefit, and so would a harmful model with its arms changed round.
"""

from foreseal.schema.datasets import Columns
from foreseal.schema.matching import column_key, level_key
from foreseal.schema.plans import Trial


def is_randomised(trial: Trial | None, columns: Columns, *, separate_custodian: bool) -> bool:
    """Only whoever holds the data can know. Where that is not the plan's author, the dataset has to say the same."""
    if trial is None or not trial.randomised:
        return False
    return _meaning(columns.trial) == _meaning(trial) if columns.trial else not separate_custodian


def _meaning(trial: Trial) -> tuple[object, ...]:
    arms = level_key(trial.model_arm), level_key(trial.comparator_arm)
    return column_key(trial.column), arms, trial.randomised, trial.better, column_key(trial.cluster or "")
