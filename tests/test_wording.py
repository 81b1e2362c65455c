from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foreseal.engine.analysis.estimates import round_significant
from foreseal.schema.results import Figure
from foreseal.wording import exact, percent, rounded, with_interval

numbers = st.floats(-1e6, 1e6)


def read(text):
    return Decimal(text.replace("\N{MINUS SIGN}", "-").replace(",", ""))


@pytest.mark.parametrize(
    ("values", "bounds", "text"),
    [
        ([0.81234, 0.79, 0.8347], [], ["0.812", "0.790", "0.835"]),
        ([0.003121, 0.0011, 0.00523], [], ["0.0031", "0.0011", "0.0052"]),
        ([0.9, 0.5, 1], [], ["0.900", "0.500", "1.000"]),
        ([1234.56, None], [], ["1,235", "not estimable"]),
        ([0.81231, 0.81211, 0.81252], [], ["0.8123", "0.8121", "0.8125"]),
        ([-0.00001, 0.2], [], ["0.000", "0.200"]),
        ([-0.00001, 0.2], [0], ["\N{MINUS SIGN}0.00001", "0.20000"]),
        ([0.84996], [0.85], ["0.84996"]),
        ([0.85004], [0.85], ["0.85004"]),
        ([17 / 20], [0.85], ["0.850"]),
        ([0.84951], [0.8496], ["0.8495"]),
    ],
)
def test_rounding(values, bounds, text):
    assert rounded(values, bounds) == text


@settings(max_examples=300)
@given(numbers, st.lists(st.floats(-1, 1), min_size=1, max_size=3), st.integers(0, 16))
def test_a_printed_number_stands_to_a_printed_bound_as_the_judged_one_does(bound, offsets, closeness):
    values = [bound + offset / 10**closeness for offset in offsets]
    for value, text in zip(map(round_significant, values), rounded(values, [bound]), strict=True):
        assert read(text).compare(read(exact(bound))) == (value > round_significant(bound)) - (
            value < round_significant(bound)
        )


@pytest.mark.parametrize(
    ("share", "text"), [(0.029, "2.9%"), (0.999, "99.9%"), (0.1, "10%"), (1 / 3, "33.33%"), (0.9999989221, "99.99989%")]
)
def test_percent(share, text):
    assert percent(share) == text


@pytest.mark.parametrize(
    ("estimate", "lower", "upper", "text"),
    [
        (0.5, 0.4, 0.6, "0.500 (0.400 to 0.600)"),
        (0.5, None, None, "0.500"),
        (0.5, 0.4, None, "0.500 (0.400 to not estimable)"),
        (None, None, None, "not estimable"),
    ],
)
def test_a_number_that_does_not_exist_is_never_printed_as_one(estimate, lower, upper, text):
    assert with_interval(Figure(label="", estimate=estimate, lower=lower, upper=upper)).split() == text.split()
