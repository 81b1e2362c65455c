"""Registering a dataset in three steps: the file, its outcome, and the roles of its other columns.

The address holds the earlier steps' answers, so the browser's Back button works and the service keeps no draft.
"""

from typing import get_args

from starlette.responses import Response

from foreseal.console.documents import dataset_from
from foreseal.console.forms import checked
from foreseal.console.routing import Routes
from foreseal.console.visit import Visit, as_id
from foreseal.schema.datasets import OutcomeKind
from foreseal.schema.errors import BadData, MissingExtra, TooLarge
from foreseal.schema.formats import Format
from foreseal.service.protocol import datasets, files
from foreseal.service.protocol.file_columns import read_columns

routes = Routes()


@routes.page("/datasets/new", heavy=True)
def new_dataset(visit: Visit) -> Response:
    visit.caller.require("custodian")
    query = visit.query
    if not query.text("file"):
        return visit.render("new_dataset_file.html")
    file = files.get_file(visit.deployment, visit.caller, as_id(query.text("file")))
    form = checked(Format, query.given("sheet", "encoding"))
    column, kind = query.text("column"), query.text("kind")
    try:
        found = read_columns(visit.deployment, visit.caller, file.id, form)
    except (BadData, TooLarge, MissingExtra) as error:
        visit.refusal = str(error)
        return visit.render("new_dataset_outcome.html", file=file, found=None)
    if kind not in get_args(OutcomeKind) or (column and column not in found.names):
        return visit.render("new_dataset_outcome.html", file=file, found=found)
    levels = found.levels.get(column, [])
    known = levels if len(levels) > 1 else None  # a file with one level may lack the event, which must then be typed
    return visit.render("new_dataset_columns.html", file=file, found=found, column=column, kind=kind, levels=known)


@routes.form("/datasets/new/file", on=new_dataset, with_file=True)
def upload(visit: Visit) -> Response:
    return visit.redirect("/datasets/new", file=visit.file)


@routes.form("/datasets/new", on=new_dataset, heavy=True)
def register(visit: Visit) -> Response:
    query = visit.query
    document = dataset_from(
        visit.form, query.text("file"), query.text("kind"), outcomes_follow=not query.text("column")
    )
    dataset, _ = datasets.register_dataset(visit.deployment, visit.caller, document)
    return visit.redirect(f"/datasets/{dataset.id}", done="registered")
