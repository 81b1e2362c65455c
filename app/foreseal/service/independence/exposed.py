"""What an unblinding stores about whom it exposed: two Arrow IPC tables.

- Rows: `exposed` and `prediction`, for each row of the cohort. Erased with the dataset.
- Patients: `patient` (the keyed hash of `integrity.pseudonyms`) and `last_date`, null if any row has none. Kept.
"""

import io
from dataclasses import dataclass

import polars as pl

from foreseal.integrity.pseudonyms import Hashes
from foreseal.integrity.records import Mask, Records
from foreseal.service.deployment import Deployment
from foreseal.store.tables import EvaluationRow


@dataclass(frozen=True)
class ExposedRows:
    rows: Mask
    predictions: pl.Series | None
    """One for every row of the cohort, null where the row was not exposed."""


def _encoded(frame: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    frame.write_ipc(buffer, compression="lz4")
    return buffer.getvalue()


def encode_exposed_rows(analysed: Mask, predictions: pl.Series | None) -> bytes:
    frame = pl.DataFrame({"exposed": analysed})
    return _encoded(
        frame if predictions is None else frame.with_columns(prediction=pl.when("exposed").then(predictions))
    )


def encode_exposed_patients(analysed: Mask, cohort: Records) -> bytes:
    frame = pl.DataFrame({"patient": cohort.patients, "last_date": cohort.dates}).filter(analysed)
    if cohort.repeats:
        dates = pl.col("last_date")
        frame = frame.group_by("patient").agg(last_date=pl.when(~dates.has_nulls()).then(dates.max()))
    return _encoded(frame)


def load_exposed_rows(deployment: Deployment, evaluation: EvaluationRow) -> ExposedRows:
    frame = pl.read_ipc(deployment.blobs.read(evaluation.rows_blob))
    return ExposedRows(frame["exposed"].to_numpy(), frame.get_column("prediction", default=None))


def load_exposed_patients(deployment: Deployment, evaluation: EvaluationRow) -> tuple[Hashes, pl.Series]:
    frame = pl.read_ipc(deployment.blobs.read(evaluation.patients_blob))
    return frame["patient"].to_numpy(), frame["last_date"]
