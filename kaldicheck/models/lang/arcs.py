"""The arcs of an FST with the states that they join, a block at a time."""

from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kaldicheck import codes
from kaldicheck.models.context import Context
from kaldicheck.models.files import open_file, unreadable
from kaldicheck.models.fst import FstHeader
from kaldicheck.models.record import Checked

Numbers = NDArray[np.int32]
Mask = NDArray[np.bool_]

_BLOCK = 1 << 20
_STATE_WORDS, _ARC_WORDS = 3, 4


class Arcs(NamedTuple):
    sources: Numbers
    inputs: Numbers
    outputs: Numbers
    targets: Numbers
    finals: Numbers  # states, not arcs

    def is_sorted(self, labels: Numbers) -> bool:
        return not np.any((labels[1:] < labels[:-1]) & (self.sources[1:] == self.sources[:-1]))


class Unfinished(Exception):
    """Not all arcs could be read. A finding or a note says why."""


def read_arcs(fst: Checked, context: Context, advice: str) -> Iterator[Arcs]:
    """All arcs of a state are in one block. Damage is added to `fst`. Raises Unfinished."""
    header: FstHeader = fst.content
    if header.fst_type != "vector" or not header.known_layout or header.states < 0:
        context.leave_out(fst.path, "only the arcs of a vector FST are compared with the symbol tables")
        raise Unfinished
    try:
        with open_file(fst.path, context) as file:
            for block in _blocks(file, header):
                if context.out_of_time(fst.path):
                    raise Unfinished
                yield block
    except OSError as error:
        fst.findings.append(unreadable(fst.path, error, context, advice))
        raise Unfinished from error
    except (EOFError, ValueError) as error:
        fst.add(codes.TABLE_TRUNCATED if isinstance(error, EOFError) else codes.TABLE_CORRUPT, str(error), advice)
        raise Unfinished from error


def _blocks(file: BinaryIO, header: FstHeader) -> Iterator[Arcs]:
    offset, first, size = header.body, 0, _BLOCK
    while first < header.states:
        file.seek(offset)
        data = file.read(size)
        words = np.frombuffer(data, "<i4", len(data) // 4)
        starts = _state_starts(words)[: header.states - first + 1]
        if len(starts) == 1:  # one state has more arcs than a block
            size = 4 * (_STATE_WORDS + _ARC_WORDS * int(words[1:2].view("<u4").sum()))
            if offset + size > header.size or size <= len(data):
                raise EOFError(f"is an FST that is cut short: it ends after {first:,} of {header.states:,} states")
            continue
        end, starts = int(starts[-1]), starts[:-1]
        is_arc = np.ones(end, bool)
        for word in range(_STATE_WORDS):
            is_arc[starts + word] = False
        inputs, outputs, weights, targets = words[:end][is_arc].reshape(-1, _ARC_WORDS).T.copy()
        is_damaged = (targets < 0) | (targets >= header.states) | (inputs < 0) | (outputs < 0)
        final_weights = words[starts].view("<f4")
        has_weights = np.all(weights.view("<f4") > -np.inf) and np.all(final_weights > -np.inf)
        if is_damaged.any() or words[starts + 2].any() or not has_weights:
            raise ValueError("is a damaged FST: it has an impossible state, label or weight")
        states = np.arange(first, first + len(starts), dtype=np.int32)
        yield Arcs(np.repeat(states, words[starts + 1]), inputs, outputs, targets, states[final_weights < np.inf])
        offset, first, size = offset + 4 * end, first + len(starts), _BLOCK


def _state_starts(words: Numbers) -> NDArray[np.int64]:
    """Where each whole state starts, and where the last ends. A state is its final weight, a count, and its arcs."""
    lengths = _STATE_WORDS + _ARC_WORDS * words[1:].view("<u4").astype(np.int64)
    following = (lengths + np.arange(len(lengths))).data
    starts, at = [0], 0
    try:
        while True:  # for every state of the FST, so as short as it can be
            starts.append(at := following[at])
    except IndexError:
        return np.array(starts if at <= len(words) else starts[:-1], np.int64)


def among(labels: Numbers, wanted: list[int]) -> Mask:
    return np.isin(labels, np.array(wanted, np.int32))
