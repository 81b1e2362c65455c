"""The columns of a file about which nothing is declared yet, so that its uploader can pick from them."""

import threading

from cachetools import TTLCache, cached

from foreseal.schema.access import Caller
from foreseal.schema.formats import Format
from foreseal.service.deployment import Deployment
from foreseal.service.protocol.file_columns_child import FileColumns
from foreseal.service.reading import read_in_child
from foreseal.store.tables import FileRow

_KEPT_FILES, _KEPT_SECONDS = 16, 1800


def read_columns(deployment: Deployment, caller: Caller, id: str, form: Format) -> FileColumns:
    """Only for the uploader, who has the file anyway: no one else may see a level of what will be an outcome."""
    return _read(deployment, deployment.facts(caller).files.own(id), form)


@cached(
    TTLCache(_KEPT_FILES, _KEPT_SECONDS),
    key=lambda _, file, form: (file.id, form.model_dump_json()),
    lock=threading.Lock(),
)
def _read(deployment: Deployment, file: FileRow, form: Format) -> FileColumns:
    """Each step and each refusal of the form needs this, and a large workbook takes seconds to read."""
    (listed,) = read_in_child(deployment, f"{FileColumns.__module__}:read", file, file.name, form)
    return FileColumns.model_validate_json(listed)
