"""Serving the API."""

import gc
import logging
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil

import uvicorn

from foreseal.api.app import create_app
from foreseal.schema.errors import Misconfigured
from foreseal.service.deployment import Deployment
from foreseal.service.reading import readers
from foreseal.service.review.cohort_index import prepare_index

logger = logging.getLogger(__name__)

_SWITCH_SECONDS = 0.001
"""A read gives up the interpreter at each call to the database, and by default waits 5 ms each time to get it back."""


class _Server(uvicorn.Server):
    """Stops when the deployment does, which is what handles signals."""

    def __init__(self, config: uvicorn.Config, deployment: Deployment) -> None:
        super().__init__(config)
        self._deployment = deployment

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self._deployment.stopping.is_set()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        try:
            await super().startup(sockets)
        except SystemExit:  # uvicorn has logged why. Its status, 3, would read as a verdict.
            where = f"{self.config.host} port {self.config.port}"
            raise Misconfigured(f"Cannot listen on {where}. If it is in use, choose another with --port.") from None
        host, port, *_ = self.servers[0].sockets[0].getsockname()
        address = f"[{host}]" if ":" in host else host
        logger.info("Serving on http://%s:%s, with the API described at /docs", address, port)


def serve(deployment: Deployment, host: str, port: int) -> None:
    readers()
    prepare_index(deployment)
    app = create_app()
    app.state.deployment = deployment
    config = uvicorn.Config(
        app,
        host=host,
        port=port,
        server_header=False,
        access_log=False,
        log_config=None,
        ws="none",
        timeout_keep_alive=75,  # longer than a load balancer's usual 60, or it would reuse a closing connection
        timeout_graceful_shutdown=ceil(deployment.settings.shutdown_seconds),
    )
    gc.freeze()  # or each full collection would walk all that the libraries loaded, and stall every request
    sys.setswitchinterval(_SWITCH_SECONDS)
    _Server(config, deployment).run()
