"""The routes that need no token."""

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

from foreseal.api.dependencies import DeploymentDep
from foreseal.api.problems import documented
from foreseal.schema.errors import Unavailable
from foreseal.schema.log import PublicKeys
from foreseal.service.protocol import proofs

router = APIRouter(tags=["Public"], responses=documented(Unavailable))


@router.get("/v1/keys")
def list_keys(deployment: DeploymentDep) -> PublicKeys:
    """Newest first. The newest signs; the others verify what they once signed."""
    return proofs.public_keys(deployment)


@router.get("/v1/log/checkpoint", response_class=PlainTextResponse)
def get_checkpoint(deployment: DeploymentDep) -> str:
    """A C2SP checkpoint in a signed note."""
    head = deployment.log.head()
    deployment.journal.require_in_step()  # so that no restore can lose what this checkpoint covers
    return head.checkpoint


@router.get("/healthz", response_class=PlainTextResponse)
async def check_health() -> str:
    """The process is alive."""
    return "ok\n"


@router.get("/readyz", response_class=PlainTextResponse)
def check_readiness(deployment: DeploymentDep) -> str:
    """The database and storage take writes, agree with each other, and match this server's keys."""
    deployment.require_ready()
    deployment.require_writable()
    return "ok\n"
