"""The client's calls for principals, projects and webhooks. Most of them are for admins."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from foreseal.client.connection import Connection
from foreseal.client.study import Fields, parse
from foreseal.client.transport import read_reply, segment
from foreseal.schema.principals import Expiry, IssuedToken, Principal, PrincipalView, Role, Roles
from foreseal.schema.projects import Member, Project, ProjectStandard, ProjectView
from foreseal.schema.standards import Standard
from foreseal.schema.webhooks import NewWebhook, Webhook, WebhookView


class AdministrationCalls(Connection):
    def me(self) -> PrincipalView:
        return self._transport.get(PrincipalView, "/v1/principals/me")

    def principals(self) -> Iterator[PrincipalView]:
        return self._transport.each(PrincipalView, "/v1/principals")

    def add_principal(
        self, name: str, roles: Sequence[Role], *, expires_at: datetime | str | None = None
    ) -> IssuedToken:
        body = parse(Principal, {"name": name, "roles": roles, "expires_at": expires_at}).model_dump(mode="json")
        return read_reply(IssuedToken, self._transport.send_once("POST", "/v1/principals", json=body))

    def set_roles(self, principal: str, roles: Sequence[Role]) -> PrincipalView:
        body = parse(Roles, {"roles": roles})
        return self._transport.post(PrincipalView, f"/v1/principals/{segment(principal)}/roles", body)

    def set_expiry(self, principal: str, expires_at: datetime | str | None) -> PrincipalView:
        """Sets when the principal's token stops working. The time needs a zone, and None means never."""
        body = parse(Expiry, {"expires_at": expires_at})
        return self._transport.post(PrincipalView, f"/v1/principals/{segment(principal)}/expiry", body)

    def replace_token(self, principal: str) -> IssuedToken:
        return read_reply(IssuedToken, self._transport.send_once("POST", f"/v1/principals/{segment(principal)}/token"))

    def revoke_principal(self, principal: str) -> None:
        self._transport.send("DELETE", f"/v1/principals/{segment(principal)}")

    def create_project(self, name: str, standard: Standard | Fields | None = None) -> ProjectView:
        return self._transport.post(ProjectView, "/v1/projects", parse(Project, {"name": name, "standard": standard}))

    def projects(self) -> Iterator[ProjectView]:
        return self._transport.each(ProjectView, "/v1/projects")

    def set_project_standard(self, project: str, standard: Standard | Fields | None) -> ProjectView:
        """Sets the standard by which the project's looks are judged from now on. None removes it."""
        body = parse(ProjectStandard, {"standard": standard})
        return self._transport.post(ProjectView, f"/v1/projects/{segment(project)}/standard", body)

    def add_member(self, project: str, principal: str) -> ProjectView:
        body = parse(Member, {"principal": principal})
        return self._transport.post(ProjectView, f"/v1/projects/{segment(project)}/members", body)

    def remove_member(self, project: str, principal: str) -> None:
        self._transport.send("DELETE", f"/v1/projects/{segment(project)}/members/{segment(principal)}")

    def create_webhook(self, url: str, events: Sequence[str] = ("approval_changed",)) -> NewWebhook:
        """Registers a receiver of events. The reply has the webhook's secret, which is never shown again."""
        body = parse(Webhook, {"url": url, "events": events}).model_dump()
        return read_reply(NewWebhook, self._transport.send_once("POST", "/v1/webhooks", json=body))

    def webhook(self, webhook: str) -> WebhookView:
        return self._transport.get(WebhookView, f"/v1/webhooks/{segment(webhook)}")

    def webhooks(self) -> Iterator[WebhookView]:
        return self._transport.each(WebhookView, "/v1/webhooks")

    def delete_webhook(self, webhook: str) -> None:
        self._transport.send("DELETE", f"/v1/webhooks/{segment(webhook)}")
