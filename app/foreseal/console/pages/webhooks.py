"""Webhooks, for an admin."""

from typing import get_args

from starlette.responses import Response

from foreseal.console.forms import checked
from foreseal.console.routing import Routes
from foreseal.console.visit import Visit
from foreseal.schema.webhooks import EventType, Webhook
from foreseal.service.protocol import webhooks
from foreseal.store.queries import Cursor
from foreseal.wording import in_words

routes = Routes()


@routes.page("/webhooks")
def all_webhooks(visit: Visit) -> Response:
    return visit.render(
        "webhooks.html",
        found=webhooks.list_webhooks(visit.deployment, visit.caller, checked(Cursor, visit.paging)),
        hosts=webhooks.allowed_hosts(visit.deployment.settings),
        events={name: in_words(name) for name in get_args(EventType)},
    )


@routes.form("/webhooks", on=all_webhooks)
def create_webhook(visit: Visit) -> Response:
    asked = checked(Webhook, {**visit.form.given("url"), "events": visit.form.every("events")})
    made = webhooks.create_webhook(visit.deployment, visit.caller, asked)
    return visit.render("secret.html", kind="signing secret", of=made.url, secret=made.secret, back="/webhooks")


@routes.form("/webhooks/{id}/deletion", on=all_webhooks)
def delete_webhook(visit: Visit) -> Response:
    webhooks.delete_webhook(visit.deployment, visit.caller, visit.id)
    return visit.redirect("/webhooks", done="deleted")
