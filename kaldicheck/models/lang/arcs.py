"""The arcs of an FST with the states that they join, a block at a time."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kaldicheck import codes
from kaldicheck.models.context import Context
from kaldicheck.models.files import open_file, unreadable
from kaldicheck.models.fst import DamagedFst, FstHeader, States, vector_states
from kaldicheck.models.record import Checked

Numbers = NDArray[np.int32]
Mask = NDArray[np.bool_]


class Arcs(NamedTuple):
    sources: Numbers
    inputs: Numbers
    outputs: Numbers
    targets: Numbers
    finals: Numbers  # states, not arcs

    def is_sorted(self, labels: Numbers) -> bool:
        return not np.any((labels[1:] < labels[:-1]) & (self.sources[1:] == self.sources[:-1]))

    def only(self, chosen: Mask) -> "Arcs":
        return Arcs(self.sources[chosen], self.inputs[chosen], self.outputs[chosen], self.targets[chosen], self.finals)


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
            for block in vector_states(file, header):
                if context.out_of_time(fst.path):
                    raise Unfinished
                yield _arcs_of(block, header)
    except OSError as error:
        fst.findings.append(unreadable(fst.path, error, context, advice))
        raise Unfinished from error
    except DamagedFst as damage:
        fst.add(damage.code, damage.problem, advice)
        raise Unfinished from damage


def _arcs_of(block: States, header: FstHeader) -> Arcs:
    inputs, outputs, weights, targets = block.arcs.T.copy()
    is_damaged = (targets < 0) | (targets >= header.states) | (inputs < 0) | (outputs < 0)
    if is_damaged.any() or not (np.all(weights.view("<f4") > -np.inf) and np.all(block.final_weights > -np.inf)):
        raise DamagedFst(codes.TABLE_CORRUPT, "is a damaged FST: it has an impossible state, label or weight")
    states = np.arange(block.first, block.first + len(block.arc_counts), dtype=np.int32)
    return Arcs(np.repeat(states, block.arc_counts), inputs, outputs, targets, states[block.final_weights < np.inf])


def joined(blocks: Iterable[Arcs]) -> Arcs:
    return Arcs(*map(np.concatenate, zip(*blocks, strict=True)))


def among(labels: Numbers, wanted: list[int]) -> Mask:
    return np.isin(labels, np.array(wanted, np.int32))
