"""Registering a study that may have been tried before, without leaving a spare plan or using up a model's version."""

from dataclasses import dataclass

from foreseal.client.protocol import Client
from foreseal.client.registry import Fields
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
    replaces: RegisteredModel | None
    """The model that holds this name and version with other content. It is withdrawn, if no look has used it."""
    same: PlanView | None
    """The caller's plan that has this very text as one of its versions."""
    amends: PlanView | None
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
                "been evaluated. Register this one under a new version"
            )

    def register(self, reason: str) -> PlanView:
        self._require_free_version()
        model = self.request.model
        if self.replaces:
            self.client.withdraw_model(self.replaces.id, _REPLACED)
        plan = self.request.plan(model if isinstance(model, str) else self.client.register_model(model).id)
        return self.client.amend(self.amends.id, plan, reason) if self.amends else self.client.register_plan(plan)


def draft_study(client: Client, study: Plan | Fields, *, new_plan: bool = False) -> Draft:
    """With `new_plan`, a waiting plan is left as it is, and this one takes its place in line behind it."""
    request = client.draft(study)
    holder = None if isinstance(request.model, str) else _holder(client, request.model)
    if isinstance(request.model, str):
        model = request.model
    elif holder and all(getattr(holder, name) == value for name, value in request.model):
        model = holder.id
    else:
        used = holder is not None and any(client.evaluations(model=holder.id))
        return Draft(client, request, None if used else holder, None, None, taken=holder if used else None)

    me, wanted = client.me().id, digest(request.plan(model))
    own = [view for view in client.plans(dataset=request.dataset, model=model) if view.owner == me or view.project]
    own = [view for view in own if view.state != "withdrawn"]
    for view in own:
        if wanted in (view.digest, *(amendment.previous_digest for amendment in view.amendments)):
            return Draft(client, request, None, view, None)
    waiting = [] if new_plan else [view for view in own if view.state == "registered"]
    if len(waiting) > 1 and len(waiting := [view for view in waiting if view.plan.title == request.title]) != 1:
        ids = listed([view.id for view in own if view.state == "registered"])
        raise Conflict(f"this model has several waiting plans here: {ids}. Amend one by its id, or give --new-plan")
    return Draft(client, request, None, None, waiting[0] if waiting else None)


def _holder(client: Client, model: Model) -> RegisteredModel | None:
    named = client.models(name=model.name, project=model.project or DEFAULT_PROJECT)
    return next((each for each in named if each.version == model.version and not each.withdrawn), None)
