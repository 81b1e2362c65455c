"""Registering a study that may have been tried before, without leaving a spare plan or using up a model's version."""

from dataclasses import dataclass

from foreseal.client.protocol import Client
from foreseal.client.study import Fields
from foreseal.schema.base import digest
from foreseal.schema.errors import Conflict
from foreseal.schema.listing import DEFAULT_PROJECT
from foreseal.schema.models import Model
from foreseal.schema.plans import Plan
from foreseal.schema.registration import PlanView, Preview, PreviewRequest, RegisteredModel
from foreseal.wording import listed

_REPLACED = "Replaced before any unblinding"


@dataclass(frozen=True)
class Draft:
    """A study whose files and dataset are sent, and what registering it would mean for the caller's earlier tries."""

    client: Client
    request: PreviewRequest
    replaces: RegisteredModel | None = None
    """The model that holds this name and version with other content. It is withdrawn, if no look has used it."""
    same: PlanView | None = None
    """The caller's plan that has this very text as one of its versions."""
    amends: PlanView | None = None
    """The caller's waiting plan for this model and dataset, of which this becomes the next version."""
    taken: RegisteredModel | None = None
    """The model that holds this name and version, if a look has used it. Only a rerun can then go on."""

    def preview(self, anticipated: Fields | None = None) -> Preview:
        amends = self.amends.id if self.amends else None
        preview = self.client.preview(self.request, amends=amends, anticipated=anticipated)
        if not preview.same_as:
            self._require_free_version()
        return preview

    def _require_free_version(self) -> None:
        if holder := self.taken:
            raise Conflict(
                f"version '{holder.version}' of '{holder.name}' is frozen as {holder.id}, with other content, and has "
                "been evaluated. Register this one under a new version, or log it again if the version is MLflow's"
            )

    def _require_no_other_plan(self, model: RegisteredModel) -> None:
        """This study takes the place of one waiting plan. Any other would be lost with the model."""
        if len(waiting := [each.id for each in self.client.plans(model=model.id, state="registered")]) > 1:
            raise Conflict(
                f"the model has changed, and replacing {model.id} would withdraw {listed(waiting)}. Withdraw it with "
                "'foreseal model withdraw', and register all of its plans again before you evaluate any"
            )

    def register(self, reason: str) -> PlanView:
        self._require_free_version()
        model = self.request.model
        if self.replaces:
            self._require_no_other_plan(self.replaces)
            self.client.withdraw_model(self.replaces.id, _REPLACED)
        plan = self.request.plan(model if isinstance(model, str) else self.client.register_model(model).id)
        return self.client.amend(self.amends.id, plan, reason) if self.amends else self.client.register_plan(plan)


def draft_study(client: Client, study: Plan | Fields, *, new_plan: bool = False) -> Draft:
    """Sends a study's files and dataset, and finds the caller's earlier tries at it.

    With `new_plan`, a waiting plan is left as it is, and this study becomes a further plan.
    """
    request = client.draft(study)
    holder = None if isinstance(request.model, str) else _holder(client, request.model)
    if isinstance(request.model, str):
        model = request.model
    elif holder and request.model.is_registered_as(holder):
        model = holder.id
    elif holder and any(client.evaluations(model=holder.id)):
        return Draft(client, request, taken=holder)
    else:
        return Draft(client, request, replaces=holder)

    me, wanted = client.me().id, digest(request.plan(model))
    plans = client.plans(dataset=request.dataset, model=model)
    own = [view for view in plans if (view.owner == me or view.project) and view.state != "withdrawn"]
    if same := next((view for view in own if view.digest == wanted), None):
        return Draft(client, request, same=same)
    for view in (view for view in own if wanted in (each.previous_digest for each in view.amendments)):
        if view.state != "registered":
            return Draft(client, request, same=view)
        if new_plan:
            raise Conflict(f"this text is an earlier version of {view.id}. To add it as a plan, give it another title")
        return Draft(client, request, amends=view)  # it undoes an edit
    waiting = [] if new_plan else [view for view in own if view.state == "registered"]
    return Draft(client, request, amends=_to_amend(waiting, request.title))


def _to_amend(waiting: list[PlanView], title: str) -> PlanView | None:
    """The only waiting plan or, of several, the only one with this title."""
    candidates = [view for view in waiting if len(waiting) == 1 or view.plan.title == title]
    if waiting and len(candidates) != 1:
        ids = listed([view.id for view in waiting])
        raise Conflict(f"this model has several waiting plans here: {ids}. Amend one by its id, or give --new-plan")
    return candidates[0] if candidates else None


def _holder(client: Client, model: Model) -> RegisteredModel | None:
    named = client.models(name=model.name, project=model.project or DEFAULT_PROJECT)
    return next((each for each in named if each.version == model.version and not each.withdrawn), None)
