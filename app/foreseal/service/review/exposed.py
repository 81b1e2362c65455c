"""What an unblinding stores about whom it exposed: two archives of columns.

- Rows: `exposed` and `prediction`, for each row of the cohort. Erased with the dataset.
- Patients: `patient` (the keyed hash of `integrity.pseudonyms`) and `last_date`, null if any row has none. Kept.
"""

from dataclasses import dataclass

import polars as pl

from foreseal.integrity.linkage.pseudonyms import Hashes
from foreseal.integrity.linkage.records import Mask, Records
from foreseal.service.deployment import Deployment
from foreseal.store.tables import EvaluationRow
from foreseal.tables.archive import Archive, pack


@dataclass(frozen=True)
class ExposedRows:
    rows: Mask
    predictions: pl.Series | None
    """One for every row of the cohort, null where the row was not exposed."""


def encode_exposed_rows(analysed: Mask, predictions: pl.Series | None) -> bytes:
    frame = pl.DataFrame({"exposed": analysed})
    if predictions is not None:
        frame = frame.with_columns(prediction=pl.when("exposed").then(predictions))
    return pack({}, frame.to_dict())


def encode_exposed_patients(analysed: Mask, cohort: Records) -> bytes:
    frame = pl.DataFrame({"patient": cohort.patients, "last_date": cohort.dates}).filter(analysed)
    if cohort.repeats:
        dates = pl.col("last_date")
        frame = frame.group_by("patient").agg(last_date=pl.when(~dates.has_nulls()).then(dates.max()))
    return pack({}, frame.to_dict())


def load_exposed_rows(deployment: Deployment, evaluation: EvaluationRow) -> ExposedRows:
    stored = Archive(deployment.blobs.read(evaluation.rows_blob))
    return ExposedRows(stored["exposed"].to_numpy(), stored.get("prediction"))


def load_exposed_patients(deployment: Deployment, evaluation: EvaluationRow) -> tuple[Hashes, pl.Series]:
    return decode_exposed_patients(deployment.blobs.read(evaluation.patients_blob))


def decode_exposed_patients(content: bytes) -> tuple[Hashes, pl.Series]:
    stored = Archive(content)
    return stored["patient"].to_numpy(), stored["last_date"]
