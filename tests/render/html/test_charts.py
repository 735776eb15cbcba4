import re

from hypothesis import given
from hypothesis import strategies as st
from sample_runs import objectives

from kaldicheck.render.html.charts import charts


def points(line):
    return [(float(x), float(y)) for x, y in re.findall(r"([^M ,]+),([^M ,]+)", line.path)]


def test_two_points_get_dots_and_whole_iterations():
    [chart] = charts(objectives([-3.0, -2.0]))
    assert [label for _, label in chart.x.ticks] == ["0", "1"]
    assert [y for _, y in chart.lines[0].dots] == [100, 0]


def test_one_bad_iteration_among_thousands_still_shows():
    values = [-1 + n % 7 / 100 for n in range(5000)]
    values[3333] = -10
    drawn = points(charts(objectives(values))[0].lines[0])
    assert len(drawn) < 1000 and [y for _, y in drawn if y > 50] == [100]


def test_nan_breaks_the_line_and_is_marked():
    [chart] = charts(objectives([-3, -2, None, -1, -1, None]))
    assert chart.lines[0].path.count("M") == 2 and chart.lines[0].last == "NaN"
    assert chart.first_nan == 2 and chart.nan_marks == [chart.x.at(2), chart.x.at(5)]


def test_series_of_one_training_share_a_chart():
    records = objectives([1], "a") + objectives([2], "a", "valid") + objectives([3], "b")
    assert [[line.series for line in chart.lines] for chart in charts(records)] == [["train", "valid"], ["train"]]


@given(st.lists(st.none() | st.floats(), min_size=1))
def test_any_values_lie_inside_the_plot_and_labels_differ(values):
    [chart] = charts(objectives(values))
    assert all(0 <= x <= 100 and 0 <= y <= 100 for x, y in points(chart.lines[0]))
    assert len({label for _, label in chart.y.ticks}) == len(chart.y.ticks) <= 7
