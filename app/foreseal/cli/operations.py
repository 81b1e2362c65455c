"""Commands for whoever runs a deployment."""

import typer

commands = typer.Typer()
