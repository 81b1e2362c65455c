"""What an unblinding stores about whom it exposed: two archives of columns.

- Rows: `exposed`, for each row of the cohort. It is erased with the dataset.
- Patients: `patient`, the keyed hash of `integrity.linkage.pseudonyms`, and `last_date`, which is null if any of the
  patient's rows has no date. It outlives an erasure.
"""

import polars as pl

from foreseal.integrity.linkage.pseudonyms import Hashes
from foreseal.integrity.linkage.records import Mask, Records
from foreseal.service.deployment import Deployment
from foreseal.store.tables import EvaluationRow
from foreseal.tables.archive import Archive, pack


def encode_exposed_rows(analysed: Mask) -> bytes:
    return pack({}, {"exposed": pl.Series(analysed)})


def encode_exposed_patients(analysed: Mask, cohort: Records) -> bytes:
    # A column of the type Null takes no room.
    last_dates = cohort.cells.latest(cohort.date) if cohort.date else None
    per_site = cohort.cells.id_site is not None
    hashes = [cohort.pseudonyms(cohort.namespace), *([cohort.at_any_site(cohort.namespace)] if per_site else [])]
    frame = pl.concat(
        pl.DataFrame({"patient": each}).with_columns(last_date=last_dates).filter(analysed) for each in hashes
    )
    if cohort.repeats or per_site:
        dates = pl.col("last_date")
        last = pl.when(~dates.has_nulls()).then(dates.max()) if cohort.date else dates.first()
        frame = frame.group_by("patient").agg(last_date=last)
    return pack({}, frame.to_dict())


def load_exposed_rows(deployment: Deployment, evaluation: EvaluationRow) -> Mask:
    return Archive(deployment.blobs.read(evaluation.rows_blob))["exposed"].to_numpy()


def load_exposed_patients(deployment: Deployment, blob: str, key: bytes | None = None) -> tuple[Hashes, pl.Series]:
    """Each patient's hash, and the last instant at which any of their rows can have been."""
    stored = Archive(deployment.blobs.read(blob, key))
    dates = stored["last_date"].cast(pl.Datetime("us"))
    # Release 0.1.0 stored a date's first instant. One at midnight stands for its day, or its month or year if all do.
    period = next((each for each in ("1y", "1mo") if (dates == dates.dt.truncate(each)).all()), "1d")
    ends = dates.dt.offset_by(period).dt.offset_by("-1us")
    return stored["patient"].to_numpy(), dates.zip_with(dates != dates.dt.truncate("1d"), ends)
