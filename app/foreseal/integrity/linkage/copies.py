"""Whether one file holds the same patients several times under different ids, as a join or a repeated extract does.

Let f(k) be the number of row contents that exactly k patients have. In a random sample from any population the counts
are a mixture of Poissons, so f(k)^2 is at most (k + 1) / k * f(k - 1) * f(k + 1) in expectation. Copying puts a spike
there. So does a balanced or matched design, and the columns must therefore also be too fine to agree by chance.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import gammaincinv, pdtrc

from foreseal.integrity.linkage.chance_agreement import TAIL, chance_of_a_match, chance_of_agreeing, patients_contents
from foreseal.integrity.linkage.pseudonyms import Hashes
from foreseal.integrity.linkage.records import EMPTY, Columns, Records, column_set

_COLUMNS = 5
_MOST_CODES = 20
"""A column with more distinct numbers than this is a measurement."""
_MOST_BY_CHANCE = 0.01
"""The share of the rows that may be expected to meet another."""
_FEWEST_REPEATED, _MANY_COPIES, _SAMPLE = 8, 0.05, 2_000
_MARGIN = 3
"""On the expected matches, since sites that number their patients in order have some likeness under equal ids."""


def originals(records: Records) -> Hashes | None:
    """If the file has copies beyond chance, a hash for each row that is equal for one patient under any id."""
    copied = _under_any_ids(records)
    return _under_respelt_ids(records) if copied is None else copied


def _under_respelt_ids(records: Records) -> Hashes | None:
    """Copies whose ids differ only in leading zeros or in their site. The ids pair them, so coarse columns will do."""
    cells = records.cells
    if not (cells.id_site or records.repeats):
        return None
    ids = pl.DataFrame({"id": records.bare_ids, "code": cells.codes(records.patient_id)})
    if ids["id"].n_unique() == ids["code"].n_unique():
        return None
    content = records.content(records.informative_columns - column_set([records.site]))
    rows = ids.with_columns(content=content)
    firsts = rows.filter(pl.col("code").is_first_distinct(), pl.col("content") != EMPTY)
    paired, alike, anyhow = (_pairs(firsts, *by) for by in (["id"], ["id", "content"], ["content"]))
    expected = _MARGIN * paired * (anyhow - alike + 1) / max(len(firsts) * (len(firsts) - 1) / 2, 1)
    if not alike or pdtrc(alike - 1, expected) >= TAIL:
        return None
    rows = rows.with_columns(first=pl.col("code").min().over("id", "content"))
    return rows.select(pl.col("first").min().over("code").hash()).to_series().to_numpy()


def _pairs(rows: pl.DataFrame, *columns: str) -> float:
    """How many pairs of rows agree in those columns."""
    sizes = rows.group_by(columns).len()["len"].cast(float)
    return float((sizes * (sizes - 1)).sum()) / 2


def _under_any_ids(records: Records) -> Hashes | None:
    distinct = {column: records.sampled_numbers(column).n_unique() for column in sorted(records.informative_columns)}
    finest = frozenset(sorted(distinct, key=distinct.__getitem__, reverse=True)[:_COLUMNS])
    measured = [column for column, count in distinct.items() if count > _MOST_CODES]
    if not (fine := _are_fine(records, finest)) and len(measured) < 2:
        return None
    cells = {column: records.cell_hashes(column) for column in sorted(finest)}
    whole = np.sum(list(cells.values()), axis=0)
    # A join or a new export often changes one column, such as the prediction.
    for left_out in (None, *cells) if fine else (None,):
        spectrum = _spectrum(records, content := whole if left_out is None else whole - cells[left_out])
        spike = _has_spike(spectrum) and _are_fine(records, finest - {left_out})
        resampled = left_out is None and _is_resampled(records, content, spectrum, finest)
        if (spike or resampled) and _mostly_alike(records, content, measured):
            first = pl.when(pl.col("content") != EMPTY).then(pl.col("patient").min().over("content"))
            rows = pl.DataFrame({"content": content, "patient": records.patients})
            return rows.select(first.otherwise("patient")).to_series().to_numpy()
    return None


def _are_fine(records: Records, columns: Columns) -> bool:
    return len(columns) > 1 and records.cells.height * chance_of_a_match([records], columns) <= _MOST_BY_CHANCE


def _is_resampled(records: Records, content: Hashes, spectrum: NDArray[np.intp], columns: Columns) -> bool:
    """Drawing with replacement leaves no spike, so the columns must be finer still.

    Patients whose results were filled in share rows too, but those rows are then like each other.
    """
    sizes = np.arange(len(spectrum))
    patients, repeated = sizes @ spectrum, spectrum[2:].sum()
    if repeated < _FEWEST_REPEATED or patients - spectrum.sum() < _MANY_COPIES * patients:
        return False
    rows = pl.DataFrame({"content": content, "patient": records.patients}).with_row_index("row")
    contents = rows.filter(pl.col("content") != EMPTY).group_by("content")
    firsts = contents.agg(pl.col("row").min(), pl.col("patient").n_unique()).sort("row")

    def chance(rows: pl.Series) -> float:
        return chance_of_agreeing(records.measurements(rows, columns))

    distinct, copied = (
        each["row"].gather_every(-(-len(each) // _SAMPLE)) for each in (firsts, firsts.filter(pl.col("patient") > 1))
    )
    return bool(patients * chance(distinct) <= _MOST_BY_CHANCE / 10 and chance(copied) <= 4 / len(copied) ** 2)


def _mostly_alike(records: Records, content: Hashes, measured: list[str]) -> bool:
    """Whether rows with one content differ in at most one measurement. The patients of a village differ in more."""
    known = content != EMPTY
    most = 1.1 * len(np.unique(content[known]))
    return sum(len(np.unique((content + records.cell_hashes(each))[known])) > most for each in measured) <= 1


def _spectrum(records: Records, content: Hashes) -> NDArray[np.intp]:
    """At k, the number of contents that exactly k patients have."""
    ordered = patients_contents(content, records.patients if records.repeats else None)
    firsts = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    return np.bincount(np.diff(firsts, prepend=0, append=len(ordered)), minlength=2)


def _has_spike(spectrum: NDArray[np.intp]) -> bool:
    """Each count is taken at the end of its Poisson interval that makes a spike least likely."""
    counts = np.append(spectrum, 0)
    least, most = gammaincinv(np.maximum(counts, TAIL), TAIL), gammaincinv(counts + 1, 1 - TAIL)
    k = np.arange(2, len(counts) - 1)
    return bool((least[k] ** 2 > (k + 1) / k * most[k - 1] * most[k + 1]).any())
