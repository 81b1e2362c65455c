"""Commands for whoever runs a deployment. The server is imported only when one of them runs."""

from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()

DataDir = Annotated[Path, typer.Option(envvar="FORESEAL_DATA_DIR", help="Holds the database, keys and blobs.")]


@commands.command()
def serve(
    data_dir: DataDir = Path("foreseal-data"),
    host: Annotated[str, typer.Option(help="Put TLS in front of any address but loopback.")] = "127.0.0.1",
    port: int = 8000,
) -> None:
    """Serve the API and run evaluations."""
    from foreseal.api import server
    from foreseal.service.startup import open_deployment
    from foreseal.service.worker import working
    from foreseal.settings import Settings

    deployment = open_deployment(Settings(data_dir=data_dir))
    with working(deployment):
        server.serve(deployment, host, port)
