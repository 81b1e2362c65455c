"""What the service answers about a plan while it is still blind."""

from typing import Annotated

from pydantic import AwareDatetime, Discriminator, Tag

from foreseal.schema.base import Id, Omitted, Record
from foreseal.schema.log import Receipt
from foreseal.schema.models import Model, ModelView
from foreseal.schema.planning import Anticipated, Assurance, MissingOutcomeFit
from foreseal.schema.plans import Plan
from foreseal.schema.report import AmendmentRecord, Check, Look, OtherPlan, PlanState
from foreseal.schema.results import BlindSample
from foreseal.schema.standards import Shortfall, Standard


class RegisteredModel(ModelView):
    identity: str
    """The SHA-256 of its artifact or, where it has none, the digest of its predictor. Its record is kept under this."""
    withdrawn: bool


class PlanView(Record):
    id: str
    version: int
    digest: str
    state: PlanState
    plan: Plan
    amendments: list[AmendmentRecord]
    integrity: list[Check]
    """The blind checks as they stood when this version was registered. A preview gives them as of now."""
    shortfalls: Omitted[list[Shortfall]] = None
    """Those that were certain when this version was registered. Versions of release 0.1.0 lack them."""
    receipt: Receipt
    evaluation: Omitted[str] = None
    withdrawal_reason: Omitted[str] = None
    project: Omitted[str] = None
    owner: str
    registered_at: AwareDatetime


def _form(model: object) -> str:
    return "[by_id]" if isinstance(model, str) else "[whole]"


class PreviewRequest(Plan):
    """A plan whose model may be written out in place of its id. Such a model is not registered."""

    model: Annotated[Annotated[Id, Tag("[by_id]")] | Annotated[Model, Tag("[whole]")], Discriminator(_form)]  # type: ignore[assignment]
    standard: Omitted[Standard] = None
    """The caller's own standard, to find the plan's shortfalls against."""
    anticipated: Omitted[Anticipated] = None
    """What the assurance should assume about errors or censoring."""
    amends: Omitted[Id] = None
    """A waiting plan of the caller's, of which this would be the next version."""

    def plan(self, model: str) -> Plan:
        """The plan alone, with that id for its model."""
        return Plan(**{name: getattr(self, name) for name in Plan.model_fields} | {"model": model})


class Preview(Record):
    integrity: list[Check]
    shortfalls: list[Shortfall]
    """Those that are certain already, whatever the outcomes turn out to be."""
    look: Look | None
    """The look that unblinding would be now, with its number of rivals. Null where the rows were not reviewed."""
    other_plans: list[OtherPlan]
    same_as: Omitted[str] = None
    """The evaluation of this very study, if it was run before under other ids or with its rows in another order."""
    sample: Omitted[BlindSample] = None
    """Before the exclusions that need outcome values."""
    warnings: list[str] = []
    """One for each criterion that would be inconclusive by the size of the study alone, and for other traps."""
    missing_outcomes: Omitted[MissingOutcomeFit] = None
    assurance: Assurance | None
    assurance_reason: Omitted[str] = None
    """Why there is no assurance."""
