"""The two-by-two tables of actions against outcomes."""

import numpy as np

from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.analysis_set.covariates import actions
from foreseal.schema.characteristics import Counts, TwoByTwo
from foreseal.stats.estimate import Mask
from foreseal.stats.grouping import holds_patients
from foreseal.stats.metric import Needs
from foreseal.stats.survival import CENSORED


def count_actions(cohort: AnalysisSet) -> Counts | None:
    """None without a decision, and where censoring leaves some rows' outcomes unknown."""
    spec, rows = cohort.spec, cohort.rows
    if Needs.ACTIONS not in spec.supplies or rows.is_empty():
        return None
    sample = cohort.as_seen
    if sample.follow_up and sample.follow_up.ended(CENSORED).any():
        return None
    event = (spec.flagged(sample.outcome) if spec.kind == "continuous" else sample.outcome) > 0
    patient, least = rows["patient"].to_numpy(), spec.study.dataset.min_group_size

    def table(acts: Mask) -> TwoByTwo | None:
        cells = {"tp": acts & event, "fp": acts & ~event, "fn": ~acts & event, "tn": ~acts & ~event}
        if any(cell.any() and not holds_patients(patient[cell], least) for cell in cells.values()):
            return None
        return TwoByTwo(**{name: int(np.count_nonzero(cell)) for name, cell in cells.items()})

    tables = {who: table(acts) for who, acts in actions(spec, rows, spec.threshold).items()}
    return Counts(model=tables["model"], comparator=tables.get("comparator"))
