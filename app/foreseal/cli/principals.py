"""`foreseal principal`: who may do what."""

from typing import Annotated, cast

import typer

from foreseal.cli.session import Session, connected
from foreseal.schema.principals import Role

commands = typer.Typer(help="Add and revoke people and pipelines, and replace their tokens.", no_args_is_help=True)


@commands.command()
@connected
def add(
    session: Session,
    name: str,
    roles: Annotated[
        list[str], typer.Option("--role", help="custodian, analyst, reviewer, auditor or admin. Repeatable.")
    ],
) -> None:
    """Add a principal. Its token is shown this once."""
    session.show(session.client.add_principal(name, cast(list[Role], roles)))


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
    session.tabulate(session.client.principals(), "id", "name", "roles", "revoked")
