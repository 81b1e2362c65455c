"""The log. Its entries hold ids and digests alone, and every principal may read all of them."""

from starlette.responses import Response

from foreseal.attest.encoding import from_base64
from foreseal.attest.entries import read_entry
from foreseal.console.forms import checked
from foreseal.console.routing import Routes
from foreseal.console.visit import Visit, as_id
from foreseal.schema.errors import NotFound
from foreseal.schema.listing import LogFilter
from foreseal.service.protocol import proofs
from foreseal.service.protocol.studies import names_of

routes = Routes()


@routes.page("/log")
def log(visit: Visit) -> Response:
    deployment = visit.deployment
    try:
        subject = {name: as_id(text) for name, text in visit.query.given("subject").items()}
    except NotFound:
        subject = {"subject": "none"}  # no entry is about what is no id
    found = proofs.list_entries(deployment, visit.caller, checked(LogFilter, visit.paging | subject))
    entries = [(each.index, read_entry(each.index, from_base64(each.leaf, "the leaf"))) for each in found.items]
    head = deployment.log.head()
    deployment.journal.require_in_step()  # so that no restore can lose what this checkpoint covers
    return visit.render(
        "log.html",
        found=found,
        entries=entries,
        names=names_of(deployment, visit.caller, {entry.subject for _, entry in entries}) | visit.projects,
        head=head,
        keys=proofs.public_keys(deployment).keys,
    )
