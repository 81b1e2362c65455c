"""Signing in and out, and the style sheet: all that needs no session."""

import re
from urllib.parse import parse_qsl, urlencode

from starlette.responses import RedirectResponse, Response

from foreseal.console.forms import Fields
from foreseal.console.routing import Routes, explain
from foreseal.console.templating import style_sheet
from foreseal.console.visit import SESSION_COOKIE, VISITOR_COOKIE, Visit
from foreseal.schema.errors import ForesealError
from foreseal.service.protocol import sessions

routes = Routes()

_FLOW_COOKIE, _FLOW_SECONDS = "foreseal_sign_in", 600
_LEFT_COOKIE, _LEFT_SECONDS = "foreseal_signed_out", 24 * 3600
"""On a shared computer, the provider would otherwise let the next person in as the one who signed out."""
_CALLBACK = "/sign-in/callback"
_OWN_PAGE = re.compile(r"(/[\w-][\w.-]*)*(\?[\w%&=+.~*-]*)?", re.ASCII)


@routes.page("/style.css", public=True)
def style(_: Visit) -> Response:
    return Response(style_sheet()[0], media_type="text/css", headers={"Cache-Control": "max-age=31536000, immutable"})


@routes.page("/sign-in", public=True)
def sign_in(visit: Visit) -> Response:
    visit.as_visitor()
    next = visit.form.text("next") or visit.query.text("next")
    response = visit.render("sign_in.html", next=next, single_sign_on=visit.deployment.settings.oidc_client_id)
    visit.set_cookie(response, VISITOR_COOKIE, visit.secret)
    return response


@routes.form("/sign-in", on=sign_in, public=True)
def with_token(visit: Visit) -> Response:
    return _enter(visit, sessions.begin_with_token(visit.deployment, visit.form.text("token")), visit.form.text("next"))


@routes.form("/sign-in/provider", on=sign_in, public=True)
def to_provider(visit: Visit) -> Response:
    """It answers with a page that moves on, since the policy lets a form lead nowhere but to this site."""
    flow = {"secret": sessions.new_secret(), "origin": visit.origin, "next": visit.form.text("next")[:1000]}
    callback, anew = visit.origin + visit.url(_CALLBACK), _LEFT_COOKIE in visit.request.cookies
    address = sessions.authorization_url(visit.deployment, flow["secret"], callback, anew=anew)
    response = visit.render("to_provider.html", address=address)
    response.headers["Refresh"] = f"0; url={address}"
    visit.set_cookie(response, _FLOW_COOKIE, urlencode(flow), _FLOW_SECONDS)
    return response


@routes.page(_CALLBACK, public=True)
def from_provider(visit: Visit) -> Response:
    flow = Fields(parse_qsl(visit.request.cookies.get(_FLOW_COOKIE, "")))
    visit.origin = flow.text("origin") or visit.origin
    answer = visit.query.text("state"), visit.query.text("code")
    try:
        secret = sessions.begin_with_code(
            visit.deployment, flow.text("secret"), visit.origin + visit.url(_CALLBACK), *answer
        )
        response = _enter(visit, secret, flow.text("next"))
        visit.set_cookie(response, _LEFT_COOKIE, "", 0)
    except ForesealError as error:
        status, visit.refusal = explain(error)
        response = sign_in(visit)
        response.status_code = status
    visit.set_cookie(response, _FLOW_COOKIE, "", 0)
    return response


@routes.form("/sign-out", on=sign_in)
def sign_out(visit: Visit) -> Response:
    sessions.end(visit.deployment, visit.secret)
    response = visit.redirect("/sign-in", done="signed_out")
    visit.set_cookie(response, SESSION_COOKIE, "", 0)
    visit.set_cookie(response, _LEFT_COOKIE, "1", _LEFT_SECONDS)
    return response


def _enter(visit: Visit, secret: str, next: str) -> Response:
    if earlier := visit.request.cookies.get(SESSION_COOKIE):
        sessions.end(visit.deployment, earlier)
    response = RedirectResponse(visit.url(next if _OWN_PAGE.fullmatch(next) else ""), 303)
    visit.set_cookie(response, SESSION_COOKIE, secret)
    return response
