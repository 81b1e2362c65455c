"""What is left of ids that two extracts write differently."""

import polars as pl
import pytest

from foreseal.integrity.linkage.id_forms import cores


@pytest.mark.parametrize("written", ["mrn 481516-2", "2024/481516", "481-516"])
def test_one_id_in_another_form_is_found_in_a_large_file(written):
    ids = pl.Series([str(each) for each in range(1, 5001)]).scatter(1, written)
    assert "481516" in [each[1] for each in cores(ids)]
