"""Serving the API."""

import uvicorn

from foreseal.api.app import create_app
from foreseal.service.deployment import Deployment


def serve(deployment: Deployment, host: str, port: int) -> None:
    app = create_app()
    app.state.deployment = deployment
    uvicorn.run(app, host=host, port=port, server_header=False, access_log=False)
