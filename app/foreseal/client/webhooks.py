"""The client's calls for webhooks, which are for admins."""

from collections.abc import Iterator, Sequence

from foreseal.client.study import parse
from foreseal.client.transport import Transport, read_reply, segment
from foreseal.schema.webhooks import NewWebhook, Webhook, WebhookView


class WebhookCalls:
    _transport: Transport

    def create_webhook(self, url: str, events: Sequence[str] = ("approval_changed",)) -> NewWebhook:
        """The reply has the secret, which is never shown again."""
        body = parse(Webhook, {"url": url, "events": events}).model_dump()
        return read_reply(NewWebhook, self._transport.send_once("POST", "/v1/webhooks", json=body))

    def webhook(self, webhook: str) -> WebhookView:
        return self._transport.get(WebhookView, f"/v1/webhooks/{segment(webhook)}")

    def webhooks(self) -> Iterator[WebhookView]:
        return self._transport.each(WebhookView, "/v1/webhooks")

    def delete_webhook(self, webhook: str) -> None:
        self._transport.send("DELETE", f"/v1/webhooks/{segment(webhook)}")
