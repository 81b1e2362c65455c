"""A metric is a value: what it is called, what it needs, what it can be, and the function that estimates it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Flag, auto
from math import inf
from typing import Literal

from foreseal.schema.datasets import OutcomeKind
from foreseal.schema.results import ClaimKind, MetricInfo, PoolingScale
from foreseal.stats.estimate import Estimate
from foreseal.stats.metric_input import MetricInput

Formula = Callable[[MetricInput], Estimate]


class Needs(Flag):
    """What a plan must supply for a metric to exist."""

    NOTHING = 0
    RANKING = auto()
    """Risks or scores."""
    RISKS = auto()
    """Predictions on the outcome's own scale: risks, or values of a continuous outcome."""
    ACTIONS = auto()
    THRESHOLD = auto()
    """One threshold for all patients."""
    CAPACITY = auto()
    TRIAL = auto()
    COMPARATOR = auto()
    """A comparator that is a column or a model."""
    COMPARATOR_RANKING = auto()
    COMPARATOR_RISKS = auto()
    WINDOW = auto()
    """Both limits for a continuous outcome."""
    AS_PREDICTED = auto()
    """Predictions that no lead time has silenced, so that their calibration means something."""


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    definition: str
    estimators: Mapping[OutcomeKind, Formula]
    needs: Needs
    unit: str
    span: tuple[float, float] = (-inf, inf)
    ideal: float | Literal["higher", "lower"] | None = None
    claim: ClaimKind | None = None
    has_interval: bool = True
    scale: PoolingScale = "identity"
    """On which its estimates are nearest to normal, and so are pooled."""

    @property
    def has_threshold(self) -> bool:
        return Needs.ACTIONS in self.needs

    @property
    def grows_with_events(self) -> bool:
        """Whether its size is roughly in proportion to the rate of events, though it is pooled as it is."""
        return self.scale == "identity" and (self.claim == "modelled_utility" or self.span[0] == 0)

    @property
    def info(self) -> MetricInfo:
        minimum, maximum = (None if abs(end) == inf else end for end in self.span)
        return MetricInfo(
            name=self.name,
            label=self.label,
            definition=self.definition,
            outcomes=list(self.estimators),
            unit=self.unit,
            minimum=minimum,
            maximum=maximum,
            ideal=self.ideal,
            claim=self.claim,
            has_threshold=self.has_threshold,
            has_interval=self.has_interval,
        )

    @property
    def info_by_row(self) -> MetricInfo:
        """As it is described where patients have several rows, and each row counts once."""
        unit, definition = (words.replace("per patient", "per row") for words in (self.unit, self.definition))
        return self.info.model_copy(update={"label": f"{self.label} by row", "unit": unit, "definition": definition})
