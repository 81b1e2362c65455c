"""`foreseal webhook`: telling other systems what happens."""

from typing import Annotated

import typer

from foreseal.cli.session import Session, connected

commands = typer.Typer(help="Tell another system of reports and approvals.", no_args_is_help=True)


@commands.command()
@connected
def create(
    session: Session,
    receiver: Annotated[str, typer.Argument(help="The receiver's URL.")],
    events: Annotated[
        list[str] | None, typer.Option("--event", show_default="approval_changed", help="May be repeated.")
    ] = None,
) -> None:
    """Create a webhook. Its secret is shown only this once."""
    created = session.client.create_webhook(receiver, events or ["approval_changed"])
    session.show(created, "id", "url", "events", "secret")


@commands.command()
@connected
def show(session: Session, webhook: str) -> None:
    """Show a webhook, and how its delivery stands."""
    session.show(session.client.webhook(webhook))


@commands.command("list")
@connected
def list_(session: Session) -> None:
    """List the webhooks."""
    session.tabulate(session.client.webhooks(), "id", "url", "events", "delivery.state", "delivery.error")


@commands.command()
@connected
def delete(session: Session, webhook: str) -> None:
    """Delete a webhook, with the messages that it has not delivered."""
    session.client.delete_webhook(webhook)
    session.done(f"Deleted {webhook}", webhook=webhook, deleted=True)
