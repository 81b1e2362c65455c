"""`foreseal principal`: who may do what."""

from typing import Annotated, cast

import typer

from foreseal.cli.session import Session, connected
from foreseal.schema.principals import Role

commands = typer.Typer(
    help="Add and revoke people and pipelines, and change their roles and tokens.", no_args_is_help=True
)

Roles = Annotated[list[str], typer.Option("--role", help="custodian, analyst, reviewer, auditor or admin. Repeatable.")]
_A_TIME = "such as 2030-01-31T17:00:00Z"


@commands.command()
@connected
def add(
    session: Session,
    name: str,
    roles: Roles,
    expires_at: Annotated[str | None, typer.Option(help=f"When its token stops working, {_A_TIME}.")] = None,
) -> None:
    """Add a principal. Its token is shown this once."""
    session.show(session.client.add_principal(name, cast(list[Role], roles), expires_at=expires_at))


@commands.command("roles")
@connected
def set_roles(session: Session, principal: str, roles: Roles) -> None:
    """Replace a principal's roles. Its token stays the same."""
    session.show(session.client.set_roles(principal, cast(list[Role], roles)))


@commands.command("expiry")
@connected
def set_expiry(
    session: Session, principal: str, time: Annotated[str, typer.Argument(help=f"A time, {_A_TIME}, or 'never'.")]
) -> None:
    """Set when a principal's token stops working."""
    session.show(session.client.set_expiry(principal, None if time == "never" else time))


@commands.command()
@connected
def token(session: Session, principal: str) -> None:
    """Replace a principal's token. The old one stops working at once."""
    session.show(session.client.replace_token(principal))


@commands.command()
@connected
def revoke(session: Session, principal: str) -> None:
    """Revoke a principal."""
    session.client.revoke_principal(principal)
    session.done(f"Revoked {principal}", id=principal, revoked=True)


@commands.command()
@connected
def me(session: Session) -> None:
    """Show whose token this is."""
    session.show(session.client.me())


@commands.command("list")
@connected
def list_(session: Session) -> None:
    """List principals."""
    session.tabulate(session.client.principals(), "id", "name", "roles", "expires_at", "revoked")
