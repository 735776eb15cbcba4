"""Places the stages of a pipeline on a grid, with data flowing from left to right."""

from collections import defaultdict
from itertools import zip_longest
from typing import NamedTuple

from kaldicheck.findings import StageView
from kaldicheck.render.pipeline import outcome_text

_MAX_WIDTH = 124  # in characters of the page's text
_BOX_AND_ARROW = 11


class Place(NamedTuple):
    stage: StageView
    column: int
    row: int
    reader: StageView | None
    reader_row: int
    reader_is_next: bool


class Drawing(NamedTuple):
    places: list[Place]  # each branch in one piece, before the stage that it feeds
    fits_across: bool  # else it is a list, as it always is on a narrow screen


def drawing(stages: list[StageView]) -> Drawing:
    """A stage shares its row with the first stage that feeds it. The others get rows below."""
    writers: defaultdict[int | None, list[int]] = defaultdict(list)
    for position, stage in enumerate(stages):
        writers[stage.feeds].append(position)
    cells: dict[int, tuple[int, int]] = {}  # stages between it and the end, and its row
    waiting, row = [(position, 0) for position in reversed(writers[None])], 0
    while waiting:
        position, distance = waiting.pop()
        cells[position] = distance, row
        waiting += [(writer, distance + 1) for writer in reversed(writers[position])]
        row += not writers[position]
    widths: defaultdict[int, int] = defaultdict(int)
    for position, (distance, _) in cells.items():
        stage = stages[position]
        widths[distance] = max(widths[distance], len(stage.program), len(outcome_text(stage)))
    places = []
    order = _writers_first(writers) if len(cells) == len(stages) else list(range(len(stages)))  # FIFOs can make a cycle
    for position, following in zip_longest(order, order[1:]):
        stage, (distance, row) = stages[position], cells.get(position, (0, 0))
        reader, reader_row = None, 0
        if stage.feeds in cells:
            reader, reader_row = stages[stage.feeds], cells[stage.feeds][1]
        places.append(Place(stage, len(widths) - 1 - distance, row, reader, reader_row, stage.feeds == following))
    width = sum(widths.values()) + _BOX_AND_ARROW * len(widths)
    return Drawing(places, len(cells) == len(stages) and width <= _MAX_WIDTH)


def _writers_first(writers: defaultdict[int | None, list[int]]) -> list[int]:
    order, waiting = [], list(writers[None])
    while waiting:
        order.append(waiting.pop())
        waiting += writers[order[-1]]
    return order[::-1]
