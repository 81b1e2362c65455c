"""/v1/webhooks"""

from typing import Annotated

from foreseal.api.dependencies import CallerDep, CursorDep, DeploymentDep, PathId, guarded_router
from foreseal.api.examples import example
from foreseal.schema.pages import Page
from foreseal.schema.webhooks import NewWebhook, Webhook, WebhookView
from foreseal.service.protocol import webhooks

router = guarded_router("/v1/webhooks", "Webhooks")


@router.post("", status_code=201)
def create_webhook(
    deployment: DeploymentDep, caller: CallerDep, body: Annotated[Webhook, example("webhook")]
) -> NewWebhook:
    """Admins only. The secret is shown once. Each message is a `WebhookMessage`, signed as in Standard Webhooks."""
    return webhooks.create_webhook(deployment, caller, body)


@router.get("")
def list_webhooks(deployment: DeploymentDep, caller: CallerDep, cursor: CursorDep) -> Page[WebhookView]:
    """Admins only."""
    return webhooks.list_webhooks(deployment, caller, cursor)


@router.get("/{id}")
def get_webhook(deployment: DeploymentDep, caller: CallerDep, id: PathId) -> WebhookView:
    """Admins only."""
    return webhooks.get_webhook(deployment, caller, id)


@router.delete("/{id}", status_code=204)
def delete_webhook(deployment: DeploymentDep, caller: CallerDep, id: PathId) -> None:
    """Admins only. Messages that it has not delivered are dropped."""
    webhooks.delete_webhook(deployment, caller, id)
