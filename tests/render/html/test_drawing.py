from kaldicheck.findings import StageView
from kaldicheck.render.html.drawing import drawing


def pipeline(**feeds):
    return [StageView(name, [], feeds=reader) for name, reader in feeds.items()]


def test_each_branch_has_a_row_and_stays_in_one_piece():
    drawn = drawing(pipeline(cmvn=2, words=3, deltas=4, graphs=4, align=5, gzip=None))
    assert drawn.fits_across
    assert [(place.stage.program, place.column, place.row, place.reader_is_next) for place in drawn.places[:-1]] == [
        *(("cmvn", 0, 0, True), ("deltas", 1, 0, False), ("words", 0, 1, True), ("graphs", 1, 1, True)),
        ("align", 2, 0, True),
    ]


def test_a_long_pipeline_or_a_cycle_is_a_list_of_all_stages():
    for stages in (pipeline(**{f"cat{n}": n + 1 for n in range(2000)}, last=None), pipeline(a=1, b=0)):
        drawn = drawing(stages)
        assert not drawn.fits_across and [place.stage for place in drawn.places] == stages
