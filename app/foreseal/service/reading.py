"""Reading users' files in child processes, so that no file can exhaust the server's own memory.

`reading_child` is what runs there. The functions here send it a file, and return the stored form of what it read.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from pydantic import BaseModel

from foreseal.isolation.pool import Pool, idle_memory
from foreseal.isolation.ration import RATION, working_memory
from foreseal.isolation.runner import Budget, CrashedError, OutOfMemoryError, OutOfTimeError
from foreseal.schema.datasets import Dataset
from foreseal.schema.errors import TooLarge
from foreseal.schema.formats import FileReading
from foreseal.schema.models import Development
from foreseal.schema.plans import Predictions
from foreseal.service.deployment import Deployment
from foreseal.settings import MIB
from foreseal.store.tables import FileRow
from foreseal.tables import OutcomeIndex, Table

_CHILD = "foreseal.service.reading_child"
_SECONDS = 1800
_LIBRARIES, _PER_BYTE = 250 * MIB, 12
"""What a child usually needs. One that needs more, as for a packed file, is tried again alone."""


@dataclass(frozen=True)
class StoredOutcomes:
    index: bytes
    sealed: bytes

    def open_index(self) -> OutcomeIndex:
        return OutcomeIndex.from_bytes(self.index)


@dataclass(frozen=True)
class StoredTable:
    content: bytes
    outcomes: StoredOutcomes | None = None

    def open(self, label: str) -> Table:
        return Table.from_bytes(self.content, label)


@cache
def readers() -> Pool:
    """A server calls this as it starts, so that its first file does not wait for a child to load."""
    return Pool([_CHILD])


def read_cohort(deployment: Deployment, file: FileRow, dataset: Dataset) -> StoredTable:
    table, *outcomes = read_in_child(deployment, f"{_CHILD}:cohort", file, file.name, dataset)
    return StoredTable(table, StoredOutcomes(*outcomes) if outcomes else None)


def read_batch(
    deployment: Deployment, file: FileRow, dataset: Dataset, so_far: Sequence[str]
) -> tuple[StoredTable, FileReading]:
    """The whole cohort with the file's patients added. `so_far` names the blobs of its table, index and values."""
    stored = [deployment.blobs.read(blob) for blob in so_far]
    table, index, sealed, reading = read_in_child(
        deployment, f"{_CHILD}:batch", file, file.name, dataset, stored=stored
    )
    return StoredTable(table, StoredOutcomes(index, sealed)), FileReading.model_validate_json(reading)


def read_outcomes(deployment: Deployment, file: FileRow, dataset: Dataset, *, to_seal: bool = True) -> StoredOutcomes:
    function = "outcomes" if to_seal else "compared_outcomes"
    return StoredOutcomes(*read_in_child(deployment, f"{_CHILD}:{function}", file, file.name, dataset))


def read_development(deployment: Deployment, file: FileRow, development: Development) -> StoredTable:
    (table,) = read_in_child(deployment, f"{_CHILD}:development", file, file.name, development)
    return StoredTable(table)


def read_predictions(deployment: Deployment, file: FileRow, dataset: Dataset, predictions: Predictions) -> Table:
    """Errors quote the file's cells, so this is first called when its uploader registers the plan."""
    (table,) = read_in_child(deployment, f"{_CHILD}:predictions", file, "the predictions file", dataset, predictions)
    return Table.from_bytes(table, "the predictions file")


def read_in_child(
    deployment: Deployment, function: str, file: FileRow, name: str, *documents: BaseModel, stored: Sequence[bytes] = ()
) -> list[bytes]:
    """`function`, named as `module:name`, is given an order, the documents, what is `stored` and then the file."""
    order = json.dumps({"name": name, "limits": deployment.limits.model_dump()}).encode()
    everything, size = working_memory(), file.size + sum(map(len, stored))

    def attempt(memory: int) -> list[bytes]:
        with RATION.reserved(memory + 2 * size):  # this process holds the file, and then the table
            parts = [order, *(each.model_dump_json().encode() for each in documents), *stored]
            parts.append(deployment.blobs.read(file.id))
            allowed = min(memory + idle_memory(), everything)  # the child may hold that much from earlier files
            return readers().call(function, parts, Budget(_SECONDS, allowed))

    usual = min(_LIBRARIES + _PER_BYTE * size, everything)
    try:
        try:
            return attempt(usual)
        except OutOfMemoryError:
            if usual + idle_memory() >= everything:
                raise
            return attempt(everything)
    except OutOfTimeError:
        raise TooLarge(f"The file could not be read within {_SECONDS // 60} minutes.") from None
    except CrashedError:
        raise TooLarge(
            f"The file could not be read in the {everything // MIB:,} MiB of memory that this server has for it. Leave "
            "out columns that the study does not use, or ask the operator for more memory."
        ) from None
