"""Users' files, as they save them, read strictly by the role that a document gives each column."""

from foreseal.tables.grid import Source
from foreseal.tables.outcomes import OutcomeIndex, Outcomes, OutcomeValues
from foreseal.tables.reading import Cohort, read_cohort, read_development, read_outcomes, read_predictions
from foreseal.tables.table import Table

__all__ = [
    "Cohort",
    "OutcomeIndex",
    "OutcomeValues",
    "Outcomes",
    "Source",
    "Table",
    "read_cohort",
    "read_development",
    "read_outcomes",
    "read_predictions",
]
