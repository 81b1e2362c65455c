"""Principals, for an admin."""

from starlette.responses import Response

from foreseal.console.forms import checked
from foreseal.console.lists import searched
from foreseal.console.routing import Routes
from foreseal.console.visit import Visit
from foreseal.schema.principals import Expiry, IssuedToken, Principal, Roles
from foreseal.service.protocol import principals
from foreseal.service.protocol.sign_in import caller_of
from foreseal.store.queries import Cursor

routes = Routes()


@routes.page("/people")
def people(visit: Visit) -> Response:
    visit.caller.require("admin")
    return visit.render(
        "people.html", found=searched(visit, Cursor, visit.facts.principals.listed, lambda row: row.name)
    )


@routes.form("/people", on=people)
def add_person(visit: Visit) -> Response:
    fields = {**visit.form.given("name"), "roles": visit.form.every("roles"), "expires_at": _expiry(visit)}
    return _show_token(visit, principals.create_principal(visit.deployment, visit.caller, checked(Principal, fields)))


@routes.page("/people/{id}")
def person(visit: Visit) -> Response:
    visit.caller.require("admin")
    row = visit.facts.principals.get(visit.id)
    return visit.render("person.html", person=row, projects=sorted(caller_of(visit.facts, row).projects))


@routes.form("/people/{id}/roles", on=person)
def set_roles(visit: Visit) -> Response:
    roles = checked(Roles, {"roles": visit.form.every("roles")}).roles
    principals.set_roles(visit.deployment, visit.caller, visit.id, roles)
    stepped_down = visit.id == visit.caller.id and "admin" not in roles
    return visit.redirect("" if stepped_down else f"/people/{visit.id}", done="saved")


@routes.form("/people/{id}/expiry", on=person)
def set_expiry(visit: Visit) -> Response:
    time = checked(Expiry, {"expires_at": _expiry(visit)}).expires_at
    principals.set_expiry(visit.deployment, visit.caller, visit.id, time)
    return visit.redirect(f"/people/{visit.id}", done="saved")


@routes.form("/people/{id}/token", on=person)
def replace_token(visit: Visit) -> Response:
    return _show_token(visit, principals.replace_token(visit.deployment, visit.caller, visit.id))


@routes.form("/people/{id}/revocation", on=person)
def revoke(visit: Visit) -> Response:
    visit.form.require_ticked()
    principals.revoke_principal(visit.deployment, visit.caller, visit.id)
    return visit.redirect(f"/people/{visit.id}", done="revoked")


def _expiry(visit: Visit) -> str | None:
    return f"{day}T23:59:59Z" if (day := visit.form.text("last_day")) else None


def _show_token(visit: Visit, issued: IssuedToken) -> Response:
    """In the reply itself. A redirect would have to put it in an address, or store it."""
    return visit.render("secret.html", kind="token", of=issued.name, secret=issued.token, back=f"/people/{issued.id}")
