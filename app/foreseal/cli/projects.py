"""`foreseal project`: teams, their members and their standards."""

import typer

from foreseal.cli.session import Session, StandardFile, connected
from foreseal.client import load_standard

commands = typer.Typer(help="Keep one team's studies from another's.", no_args_is_help=True)


@commands.command()
@connected
def create(session: Session, name: str, standard: StandardFile = None) -> None:
    """Create a project. With a standard, every evaluation in it must satisfy that."""
    session.show(session.client.create_project(name, load_standard(standard) if standard else None))


@commands.command("standard")
@connected
def set_standard(session: Session, project: str, standard: StandardFile = None) -> None:
    """Set the standard for a project's looks from now on. Without --standard, take it away."""
    session.show(session.client.set_project_standard(project, load_standard(standard) if standard else None))


@commands.command()
@connected
def add(session: Session, project: str, principal: str) -> None:
    """Add a member."""
    session.show(session.client.add_member(project, principal))


@commands.command()
@connected
def remove(session: Session, project: str, principal: str) -> None:
    """Remove a member. What they registered stays in the project."""
    session.client.remove_member(project, principal)
    session.done(f"Removed {principal} from {project}", project=project, principal=principal, member=False)


@commands.command("list")
@connected
def list_(session: Session) -> None:
    """List your projects."""
    session.tabulate(session.client.projects(), "id", "name", "members")
