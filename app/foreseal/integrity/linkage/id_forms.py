"""What is left of an id when the parts that differ between two extracts are taken away."""

import string

import polars as pl

_PUNCTUATION = "-_:#/. {}()[]"
_OUTSIDE = string.ascii_lowercase + _PUNCTUATION
_VISIT, _YEAR = "([0-9]{4})[-_/.][0-9]{1,2}$", "^(?:19|20)[0-9]{2}[-_/.]0*([0-9])"


def cores(ids: pl.Series) -> list[pl.Series]:
    """Lower-case ids without outer letters and punctuation, so that `mrn 123-45` is `12345`.

    If some seem to end in a visit's number or to begin with a year, there is also a form without that.
    """
    whole = ids.str.strip_chars_start(_OUTSIDE + "0").str.strip_chars_end(_OUTSIDE)
    if not whole.str.contains_any(list(_PUNCTUATION)).any():
        return [whole]
    parts = (whole.str.replace(each, "$1") for each in (_VISIT, _YEAR) if whole.str.contains(each).any())
    return [unpunctuated(each) for each in (whole, *parts)]


def unpunctuated(ids: pl.Series) -> pl.Series:
    return ids.str.replace_many(list(_PUNCTUATION), [""])
