"""The columns of a file about which nothing is declared yet, so that its uploader can pick from them."""

import json
import threading
from contextlib import suppress

from cachetools import TTLCache, cached

from foreseal.isolation.pool import idle_memory
from foreseal.isolation.ration import RATION, working_memory
from foreseal.isolation.runner import Budget, CrashedError, OutOfMemoryError, OutOfTimeError
from foreseal.schema.access import Caller
from foreseal.schema.errors import TooLarge
from foreseal.schema.formats import Format
from foreseal.service.deployment import Deployment
from foreseal.service.protocol.file_columns_child import FileColumns
from foreseal.service.reading import readers
from foreseal.settings import MIB
from foreseal.store.tables import FileRow

_SECONDS = 600
_KEPT_FILES, _KEPT_SECONDS = 16, 1800
_LIBRARIES, _PER_BYTE = 250 * MIB, 12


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
    order = {"limits": deployment.limits.model_dump(), "format": form.model_dump()}
    everything = working_memory()
    with suppress(CrashedError, OutOfTimeError):
        for memory in sorted({min(_LIBRARIES + _PER_BYTE * file.size, everything), everything}):
            with suppress(OutOfMemoryError), RATION.reserved(memory + file.size):
                parts = [json.dumps(order).encode(), deployment.blobs.read(file.id)]
                budget = Budget(_SECONDS, min(memory + idle_memory(), everything))
                return FileColumns.model_validate_json(
                    readers().call(f"{FileColumns.__module__}:read", parts, budget)[0]
                )
    raise TooLarge("The file's columns could not be listed in the time and memory that this server has for it.")
