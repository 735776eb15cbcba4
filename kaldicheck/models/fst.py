"""A binary FST: its header, whether it is whole, and its labels. Never holds more than a block, or one state, of it."""

import contextlib
import os
import random
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kaldicheck import codes
from kaldicheck.codes import Code
from kaldicheck.kaldi.scripts import maker_of
from kaldicheck.models.context import Context
from kaldicheck.models.files import open_file, unreadable
from kaldicheck.models.record import Checked
from kaldicheck.tables.formats.fst import FST_MAGIC as FST_MAGIC
from kaldicheck.units import counted

FST = "FST"
LARGE_FST = 32 << 20  # bytes; of a larger one, only the header and the size say whether it is whole

Labels = NDArray[np.int32]  # a row for each arc: input label, output label

_HAS_SYMBOLS, _ALIGNED = (1, 2), 4
_ARC, _VECTOR_STATE, _CONST_STATE = 16, 12, 20  # bytes, with a weight of one float
_LONGEST_NAME = 1 << 16
_BLOCK = 1 << 20
_WALKS, _STEPS = 10, 150


@dataclass(frozen=True)
class FstHeader:
    fst_type: str  # "vector", "const", ...
    arc_type: str  # "standard", "log", ...
    properties: int  # OpenFst's bits
    start: int
    states: int  # -1 if its writer did not know
    arcs: int  # right only in a const FST
    body: int  # where the states begin
    size: int  # of the file
    aligned: bool

    @property
    def known_layout(self) -> bool:
        return self.fst_type in ("vector", "const") and self.arc_type in ("standard", "log")


class States(NamedTuple):
    """Consecutive states of a vector FST."""

    first: int
    final_weights: NDArray[np.float32]
    arc_counts: NDArray[np.int32]
    arcs: NDArray[np.int32]  # a row for each: input label, output label, the bits of its weight, target


class DamagedFst(Exception):
    def __init__(self, code: Code, problem: str) -> None:
        self.code, self.problem = code, problem


def check_fst(path: str, context: Context, advice: str | None = None) -> Checked:
    """`content` is the FstHeader, if the file is whole."""
    maker = maker_of(path)
    advice = advice or (f"make it again, with {maker}" if maker else "make it again")
    checked = Checked(path, FST)
    try:
        with open_file(path, context) as file:
            header = read_header(file)
            arcs = _count_arcs(file, header, path, context)
    except OSError as error:
        checked.findings.append(unreadable(path, error, context, advice))
    except DamagedFst as damage:
        checked.add(damage.code, damage.problem, advice)
    else:
        checked.content = header
        counts = {name: count for name, count in (("state", header.states), ("arc", arcs)) if count >= 0}
        checked.facts = {"fst_type": header.fst_type} | {f"{name}s": count for name, count in counts.items()}
        checked.description = ", ".join([header.fst_type, *(counted(count, name) for name, count in counts.items())])
        if header.states == 0 or header.start < 0:
            checked.add(codes.EMPTY_TABLE, "is an FST with no states, which accepts nothing", advice)
    return checked


def read_labels(fst: Checked, context: Context) -> Iterator[Labels]:
    """The arcs of a checked FST, a block at a time. Ends early at damage, or when time is out."""
    header = fst.content
    if not (header and header.known_layout):
        return
    try:
        with open_file(fst.path, context) as file:
            for block in (_vector_labels if header.fst_type == "vector" else _const_labels)(file, header):
                yield block
                if context.out_of_time(fst.path):
                    return
    except (OSError, DamagedFst):
        context.leave_out(fst.path, "its arcs could not all be read")


def some_paths(fst: Checked, context: Context) -> list[list[int]]:
    """The input labels along a few walks from the start, without epsilons and self-loops. Only of a const FST."""
    header, chooser = fst.content, random.Random(0)
    if not (header and header.known_layout and header.fst_type == "const"):
        return []
    paths: list[list[int]] = []
    with contextlib.suppress(OSError, struct.error), open_file(fst.path, context) as file:
        for _ in range(_WALKS):
            state, labels = header.start, []
            for _ in range(_STEPS):
                first, count = struct.unpack("<4xII", os.pread(file.fileno(), 12, header.body + _CONST_STATE * state))
                if not count:
                    break
                arc = os.pread(
                    file.fileno(), _ARC, _first_const_arc(header) + _ARC * (first + chooser.randrange(count))
                )
                label, target = struct.unpack("<I8xI", arc)
                labels += [label] if label and target != state else []
                state = target
            paths.append(labels)
    return paths


def _take(file: BinaryIO, size: int) -> bytes:
    data = file.read(size)
    if len(data) < size:
        raise DamagedFst(codes.TABLE_TRUNCATED, "is an FST that is cut short inside its header")
    return data


def _take_string(file: BinaryIO) -> str:
    size = int.from_bytes(_take(file, 4), "little")
    if size > _LONGEST_NAME:
        raise DamagedFst(codes.TABLE_CORRUPT, "is an FST with a damaged header")
    return os.fsdecode(_take(file, size))


def read_header(file: BinaryIO) -> FstHeader:
    """Raises DamagedFst."""
    magic = file.read(4)
    if not magic:
        raise DamagedFst(codes.TABLE_TRUNCATED, "is empty")
    if magic != FST_MAGIC:
        raise DamagedFst(codes.TABLE_CORRUPT, "does not start as a binary FST does")
    fst_type, arc_type = _take_string(file), _take_string(file)
    version, flags, properties, start, states, arcs = struct.unpack("<iiQqqq", _take(file, 40))
    if not (fst_type + arc_type).isprintable() or states < -1 or start >= states > 0:
        raise DamagedFst(codes.TABLE_CORRUPT, "is an FST with a damaged header")
    for flag in _HAS_SYMBOLS:
        if flags & flag:
            _skip_symbols(file)
    aligned = fst_type == "const" and (version == 1 or bool(flags & _ALIGNED))
    body = _align(file.tell(), aligned)
    return FstHeader(
        fst_type, arc_type, properties, start, states, arcs, body, os.fstat(file.fileno()).st_size, aligned
    )


def _skip_symbols(file: BinaryIO) -> None:
    _take(file, 4)
    _take_string(file)
    for _ in range(struct.unpack("<qq", _take(file, 16))[1]):
        _take_string(file)
        _take(file, 8)


def _align(offset: int, aligned: bool) -> int:
    return offset + -offset % 16 if aligned else offset


def _first_const_arc(header: FstHeader) -> int:
    return _align(header.body + _CONST_STATE * header.states, header.aligned)


def _count_arcs(file: BinaryIO, header: FstHeader, path: str, context: Context) -> int:
    """-1 if unknown. Raises DamagedFst if the file is not whole."""
    if not header.known_layout:
        context.leave_out(path, f"only the header of a {header.fst_type} FST with {header.arc_type} arcs is read")
        return -1
    if header.fst_type == "const":
        end = _first_const_arc(header) + _ARC * header.arcs
        if header.size < end:
            raise DamagedFst(codes.TABLE_TRUNCATED, f"is an FST that is cut short: {header.size:,} of {end:,} bytes")
        return header.arcs
    if header.size <= LARGE_FST:
        arcs = 0
        for block in _vector_labels(file, header):
            arcs += len(block)
            if context.out_of_time(path):
                return -1
        return arcs
    if header.states < 0:
        return -1
    arcs, rest = divmod(header.size - header.body - _VECTOR_STATE * header.states, _ARC)
    if arcs < 0 or rest:
        problem = (
            f"is an FST that is cut short: {header.states:,} states and their arcs cannot make {header.size:,} bytes"
        )
        raise DamagedFst(codes.TABLE_TRUNCATED, problem)
    return arcs


def _const_labels(file: BinaryIO, header: FstHeader) -> Iterator[Labels]:
    file.seek(_first_const_arc(header))
    for done in range(0, header.arcs * _ARC, _BLOCK):
        data = file.read(min(_BLOCK, header.arcs * _ARC - done))
        yield np.frombuffer(data, "<i4", len(data) // _ARC * 4).reshape(-1, 4)[:, :2]


def _vector_labels(file: BinaryIO, header: FstHeader) -> Iterator[Labels]:
    return (block.arcs[:, :2] for block in vector_states(file, header))


def vector_states(file: BinaryIO, header: FstHeader) -> Iterator[States]:
    """Whole states of a vector FST, a block at a time. Raises DamagedFst."""
    offset, first, size = header.body, 0, _BLOCK
    while first < header.states if header.states >= 0 else offset < header.size:
        file.seek(offset)
        data = file.read(size)
        words = np.frombuffer(data, "<i4", len(data) // 4)
        starts = _state_starts(words)[: header.states - first + 1 if header.states >= 0 else None]
        if words[starts[:-1] + 2].any() or words[2:3].any():  # the upper half of a count
            raise DamagedFst(codes.TABLE_CORRUPT, "is a damaged FST: a state has an impossible number of arcs")
        if len(starts) == 1:  # one state has more arcs than a block
            size = _VECTOR_STATE + _ARC * int(words[1:2].view("<u4").sum())
            if offset + size > header.size or size <= len(data):
                problem = f"is an FST that is cut short: it ends inside its states, after {header.size:,} bytes"
                raise DamagedFst(codes.TABLE_TRUNCATED, problem)
            continue
        end, starts = int(starts[-1]), starts[:-1]
        is_arc = np.ones(end, bool)
        for word in range(_VECTOR_STATE // 4):
            is_arc[starts + word] = False
        yield States(first, words[starts].view("<f4"), words[starts + 1], words[:end][is_arc].reshape(-1, _ARC // 4))
        offset, first, size = offset + 4 * end, first + len(starts), _BLOCK


def _state_starts(words: NDArray[np.int32]) -> NDArray[np.int64]:
    """Where each whole state starts, and where the last ends. A state is its final weight, a count, and its arcs."""
    lengths = _VECTOR_STATE // 4 + _ARC // 4 * words[1:].view("<u4").astype(np.int64)
    following = (lengths + np.arange(len(lengths))).data
    starts, at = [0], 0
    try:
        while True:  # for every state of the FST, so as short as it can be
            starts.append(at := following[at])
    except IndexError:
        return np.array(starts if at <= len(words) else starts[:-1], np.int64)
