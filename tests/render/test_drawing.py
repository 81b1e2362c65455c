from xml.etree import ElementTree

from hypothesis import given, settings
from hypothesis import strategies as st

from foreseal.render.axis import Axis, padded
from foreseal.render.plots import canvas
from foreseal.render.plots.line_styles import MAIN
from foreseal.render.strips import axis_around, strip
from foreseal.schema.curves import Band
from foreseal.schema.results import Figure
from tests.test_wording import read


def figure(estimate, lower=None, upper=None):
    return Figure(label="", estimate=estimate, lower=lower, upper=upper)


@settings(max_examples=300)
@given(st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=3), st.integers(4, 7))
def test_each_tick_stands_where_its_label_says(values, most):
    axis = Axis(*padded(values))
    ticks = axis.ticks(most)
    assert 1 <= len(ticks) <= most
    assert all(abs(100 * axis.share(float(read(tick.label))) - tick.at) < 0.02 for tick in ticks)


def test_long_labels_are_thinned_to_fit():
    assert [tick.label for tick in Axis(0, 5e6).ticks(6, characters=40)] == ["0", "2,000,000", "4,000,000"]


def test_points_are_drawn_to_scale_with_larger_values_higher():
    svg = canvas.chart(canvas.Scale(0, 2, "x"), canvas.Scale(-1, 1, "y"), [canvas.line([0, 1, 2], [-1, 0, 1], MAIN)])
    frame = ElementTree.fromstring(svg).find("{*}svg")
    width, height = float(frame.get("width")), float(frame.get("height"))
    assert frame[0].get("d") == f"M0.0 {height}L{width / 2} {height / 2}L{width} 0.0"


def test_nothing_is_drawn_across_a_null():
    values = Band(estimate=[1, 2, None, 4], lower=[0, 1, 2, 3], upper=[2, None, 4, 5])
    assert canvas.line([1, 2, 3, 4], values.estimate, MAIN).paths == [[(1, 1), (2, 2)], [(4, 4)]]
    assert canvas.band([1, 2, 3, 4], values, MAIN).paths == [[(1, 0), (1, 2)], [(3, 2), (4, 3), (4, 5), (3, 4)]]


def test_one_vague_subgroup_runs_off_the_axis_instead_of_squashing_the_rest():
    sharp, vague = figure(1, 0.9, 1.1), figure(1.1, 0.95, 400)
    axis = axis_around([sharp, sharp, vague])
    assert axis.high < 2
    assert (strip(axis, sharp).runs_off, strip(axis, vague).runs_off) == ((False, False), (False, True))


def test_an_interval_without_a_limit_is_not_drawn_as_if_it_ended():
    open_below = figure(1, None, 2)
    drawn = strip(axis_around([open_below]), open_below)
    assert (drawn.span[0], drawn.runs_off) == (0, (True, False))
