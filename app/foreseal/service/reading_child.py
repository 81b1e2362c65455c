"""What a child process runs to read a user's file. Each function takes an order, documents and the file's bytes."""

import json

from foreseal import tables
from foreseal.schema.datasets import Dataset
from foreseal.schema.errors import TooLarge
from foreseal.schema.models import Development
from foreseal.schema.plans import Predictions
from foreseal.schema.recorded import read_recorded
from foreseal.settings import Limits
from foreseal.tables.batches import with_batch
from foreseal.tables.outcome_values import OutcomeValues


def cohort(parts: list[bytes]) -> list[bytes]:
    source, limits = _open(parts)
    read = tables.read_cohort(source, read_recorded(Dataset, parts[0], "the dataset"), limits)
    return [read.table.to_bytes(), *(_stored(read.outcomes) if read.outcomes else [])]


def batch(parts: list[bytes]) -> list[bytes]:
    """After the document come the stored table, index and values of the cohort so far."""
    source, limits = _open(parts)
    dataset = read_recorded(Dataset, parts[0], "the dataset").model_copy(update={"outcomes_follow": False})
    sealed = tables.Outcomes(tables.OutcomeIndex.from_bytes(parts[2]), OutcomeValues.from_bytes(parts[3]))
    so_far = tables.Cohort(tables.Table.from_bytes(parts[1], "the cohort"), 0, sealed)
    added = tables.read_cohort(source, dataset, limits)
    if (rows := so_far.table.height + added.table.height) > limits.rows:
        raise TooLarge(f"With this batch the cohort would have {rows:,} rows, and the limit is {limits.rows:,}.")
    whole = with_batch(so_far, added, dataset)
    assert whole.outcomes is not None
    return [whole.table.to_bytes(), *_stored(whole.outcomes), added.table.reading.model_dump_json().encode()]


def outcomes(parts: list[bytes], *, to_seal: bool = True) -> list[bytes]:
    source, limits = _open(parts)
    dataset = read_recorded(Dataset, parts[0], "the dataset")
    return _stored(tables.read_outcomes(source, dataset, limits, to_seal=to_seal))


def compared_outcomes(parts: list[bytes]) -> list[bytes]:
    return outcomes(parts, to_seal=False)


def development(parts: list[bytes]) -> list[bytes]:
    source, limits = _open(parts)
    listed = read_recorded(Development, parts[0], "the model")
    table = tables.read_development(source, listed, limits)
    table.codes(listed.patient_id)  # stored with the table, so that the server need not number the patients
    return [table.to_bytes()]


def predictions(parts: list[bytes]) -> list[bytes]:
    source, limits = _open(parts)
    dataset, declared = (
        read_recorded(Dataset, parts[0], "the dataset"),
        read_recorded(Predictions, parts[1], "the plan"),
    )
    return [tables.read_predictions(source, dataset, declared.column, limits, declared.format).to_bytes()]


def _open(parts: list[bytes]) -> tuple[tables.Source, Limits]:
    """Takes the first and the last part, and leaves the documents."""
    order = json.loads(parts.pop(0))
    return tables.Source(order["name"], parts.pop()), Limits(**order["limits"])


def _stored(read: tables.Outcomes) -> list[bytes]:
    return [read.index.to_bytes(), read.values.to_bytes()]
