"""A look's place among the looks at its patients, which decides how much of the error rate it may spend."""

from foreseal.schema.base import Omitted, Record


class Stage(Record):
    """One look of a study whose patients accrue."""

    patients: list[int]
    """How many were analysed at each look so far, this one included."""
    planned: int
    """The most that the plan allows for."""
    last: bool
    """True if the study ends here whatever is found. The look then spends all of the error rate that is left."""


class Attempt(Record):
    """One try at a holdout that allows several."""

    number: int
    of: int
    last: bool
    """True if no try is left afterwards, so that the result is told whatever it is."""


class Share(Record):
    """All that lowers a look's part of the error rate."""

    rivals: Omitted[int] = None
    """How many models share the error rate, this one included. Reports of release 0.1.0 lack it, and used 1."""
    stage: Omitted[Stage] = None
    attempt: Omitted[Attempt] = None
    mix_changed: Omitted[bool] = None
    """True if a stage found another mix of patients in the later batches, and so was judged more strictly than its
    log entry says. Only a full report tells this, since it depends on outcomes."""

    @property
    def may_be_withheld(self) -> bool:
        series = self.stage or self.attempt
        return series is not None and not series.last


class Look(Share):
    """This was look `number` at these patients' outcome, which `plans` plans were written for."""

    number: int
    plans: int
