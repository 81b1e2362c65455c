"""What the service answers about a plan while it is still blind."""

from typing import Literal

from pydantic import AwareDatetime

from foreseal.schema.base import Omitted, Record
from foreseal.schema.log import Receipt
from foreseal.schema.plans import Plan
from foreseal.schema.report import AmendmentRecord, Check

PlanState = Literal["registered", "withdrawn", "evaluated"]


class PlanView(Record):
    id: str
    version: int
    digest: str
    state: PlanState
    plan: Plan
    amendments: list[AmendmentRecord]
    integrity: list[Check]
    """The blind checks as they stood when this version was registered. A preview gives them as of now."""
    receipt: Receipt
    evaluation: Omitted[str] = None
    withdrawal_reason: Omitted[str] = None
    owner: str
    registered_at: AwareDatetime


class CriterionChance(Record):
    id: str
    chance: float | None
    reason: Omitted[str] = None


class Assurance(Record):
    """The chance of meeting the criteria if the model is calibrated, simulated from its predictions alone."""

    all_met: float | None
    criteria: list[CriterionChance]
    expected_events: Omitted[float] = None
    simulations: int
    assumptions: Omitted[str] = None


class Preview(Record):
    integrity: list[Check]
    assurance: Assurance | None
    assurance_reason: Omitted[str] = None
    """Why there is no assurance."""
