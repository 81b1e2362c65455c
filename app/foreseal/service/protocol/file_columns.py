"""The columns of a file about which nothing is declared yet, so that its uploader can pick from them."""

import json
from contextlib import suppress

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

_SECONDS = 600
_LIBRARIES, _PER_BYTE = 250 * MIB, 12


def read_columns(deployment: Deployment, caller: Caller, id: str, form: Format, levels_of: str | None) -> FileColumns:
    """Only for the uploader, who has the file anyway: no one else may see a level of what will be an outcome."""
    file = deployment.facts(caller).files.own(id)
    order = {"limits": deployment.limits.model_dump(), "format": form.model_dump(), "levels_of": levels_of}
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
