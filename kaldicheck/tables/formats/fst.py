"""The one reader of FSTs and lattices: headers, arcs, and where each ends. It holds only a block of states."""

import os
import random
import re
import struct
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kaldicheck import codes
from kaldicheck.files.limits import MAX_UNSIZED_BYTES
from kaldicheck.tables.formats.records import Flaw, Kinds, Record, corrupt, cut, quoted, require
from kaldicheck.tables.formats.text import NUMBER
from kaldicheck.tables.source import CHUNK, Source
from kaldicheck.units import size_text

FST_MAGIC = b"\xd6\xfd\xb2\x7e"
GRAMMAR_MAGIC = b"\0B<GrammarFst> "

Numbers = NDArray[np.int32]
Mask = NDArray[np.bool_]

_WEIGHT_BYTES = {"standard": 4, "log": 4, "log64": 8, "lattice4": 8, "lattice8": 16}
_COMPACT_WEIGHT_BYTES = {"compactlattice44": 8, "compactlattice84": 16}  # then a counted list of int32
_LOOKAHEAD_TYPES = ("arc_lookahead", "ilabel_lookahead", "olabel_lookahead")  # a const FST, and a table after it
_LOOKAHEAD_MAGIC = 446681434
_GRAMMAR_END = b"</GrammarFst> "
_HAS_SYMBOLS, _IS_ALIGNED = (1, 2), 4
_OLDEST_VERSION = 2
_ARC, _VECTOR_STATE, _CONST_STATE = 16, 12, 20  # bytes, with a weight of one float
_FINAL_LABEL = 0xFFFFFFFF
_BLOCK, _WINDOW = CHUNK, 1 << 16
_MAX_NAME, _MAX_SYMBOL = 200, 1 << 16
_DAMAGED_HEADER = "has a damaged FST header"
_INT32, _INT64 = struct.Struct("<i").unpack_from, struct.Struct("<q").unpack_from

_BLANK_LINE = re.compile(rb"\n[ \t\r]*\n")
_FINAL_STATE_AT_END = re.compile(rb"\n\d+(?:[ \t]+\S+)?\r?\n\Z")
_NO_BLANK_LINE = Flaw(codes.TABLE_TRUNCATED, "has no blank line at its end, so it may be cut short", "warning")
_COST = rb"(?:%b|-?(?i:infinity|inf|nan)|BadNumber)" % NUMBER


def _lines_of(labels: int, weight: bytes) -> re.Pattern[bytes]:
    """Any number of arcs and final states."""
    return re.compile(rb"(?:[ \t]*\d+(?:(?:[ \t]+-?\d+){%d})?(?:[ \t]+%b)?[ \t\r]*\n)*" % (1 + labels, weight))


_TEXT_FORMS = [
    ("fst", _lines_of(2, _COST)),
    ("lattice", _lines_of(2, _COST + b"," + _COST)),
    ("lattice", _lines_of(1, _COST + b"," + _COST + rb",[\d_]*")),
]


@dataclass(frozen=True)
class FstHeader:
    fst_type: str  # "vector", "const", "olabel_lookahead", ...
    arc_type: str  # "standard", "log", ...
    layout: str  # the type of what follows the header, which for a lookahead FST is "const"
    version: int
    start: int
    states: int  # -1 if its writer did not know
    arcs: int  # right only in the const layout
    body: int  # where the states begin
    is_aligned: bool
    has_words: bool  # a symbol table of its output labels

    @property
    def has_plain_arcs(self) -> bool:
        """Whether `read_arcs` gives them."""
        return self.layout in ("vector", "const") and _WEIGHT_BYTES.get(self.arc_type) == 4

    @property
    def is_known(self) -> bool:
        """Whether `read_arcs` follows it to its end."""
        return self.has_plain_arcs or (self.layout == "ngram" and _WEIGHT_BYTES.get(self.arc_type) == 4)

    @property
    def first_const_arc(self) -> int:
        return _aligned(self.body + _CONST_STATE * self.states, self.is_aligned)


class Arcs(NamedTuple):
    """All the arcs of some states."""

    sources: Numbers
    inputs: Numbers
    outputs: Numbers
    targets: Numbers
    finals: Numbers  # states, not arcs

    @classmethod
    def joined(cls, blocks: Iterable["Arcs"]) -> "Arcs":
        return cls(*map(np.concatenate, zip(*blocks, strict=True)))

    def is_sorted(self, labels: Numbers) -> bool:
        return not np.any((labels[1:] < labels[:-1]) & (self.sources[1:] == self.sources[:-1]))

    def only(self, chosen: Mask) -> "Arcs":
        return Arcs(self.sources[chosen], self.inputs[chosen], self.outputs[chosen], self.targets[chosen], self.finals)


def among(labels: Numbers, wanted: list[int]) -> Mask:
    return np.isin(labels, np.array(wanted, np.int32))


class _Cursor:
    """Reads one field after another."""

    def __init__(self, source: Source, offset: int, part: str = "header") -> None:
        self.offset, self._source, self._part = offset, source, part

    def take(self, size: int) -> bytes:
        if len(data := self._source.read(self.offset, size)) < size:
            raise cut(f"inside its {self._part}")
        self.offset += size
        return data

    def unpack(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def string(self, longest: int) -> bytes:
        if (size := self.unpack("<I")[0]) > longest:
            raise corrupt(_DAMAGED_HEADER)
        return self.take(size)

    def skip_symbols(self) -> None:
        self.take(4)
        self.string(_MAX_SYMBOL)
        empty = 0
        for _ in range(self.unpack("<qq")[1]):
            if (empty := empty + (not self.string(_MAX_SYMBOL))) > 1:
                raise corrupt("has zeros in place of its symbol table")
            self.offset += 8


def read_header(source: Source, start: int) -> FstHeader:
    """Raises Damage, as all readers here do."""
    cursor = _Cursor(source, start)
    if cursor.take(len(FST_MAGIC)) != FST_MAGIC:
        raise corrupt(_DAMAGED_HEADER if start else "does not start as a binary FST does")
    fst_type, arc_type = os.fsdecode(cursor.string(_MAX_NAME)), os.fsdecode(cursor.string(_MAX_NAME))
    version, flags, _, first, states, arcs = cursor.unpack("<iiQqqq")
    if not (fst_type and arc_type and (fst_type + arc_type).isprintable()) or first >= states > 0:
        raise corrupt(_DAMAGED_HEADER)
    if not -1 <= states < 1 << 31 or (fst_type == "const" and min(states, arcs) < 0):
        raise corrupt(f"declares {states:,} states and {arcs:,} arcs")
    if fst_type == "vector" and version < _OLDEST_VERSION:
        raise corrupt(_DAMAGED_HEADER)
    for flag in _HAS_SYMBOLS:
        if flags & flag:
            cursor.skip_symbols()
    if fst_type in _LOOKAHEAD_TYPES:  # this header counts nothing
        if cursor.unpack("<i")[0] != _LOOKAHEAD_MAGIC or source.read(cursor.offset + 8, 5) != b"const":
            raise corrupt(_DAMAGED_HEADER)
        return replace(read_header(source, cursor.offset), fst_type=fst_type)
    is_aligned = bool(flags & _IS_ALIGNED) or (fst_type == "const" and version == 1)
    body = _aligned(cursor.offset, is_aligned and fst_type == "const")
    has_words = bool(flags & _HAS_SYMBOLS[1])
    return FstHeader(fst_type, arc_type, fst_type, version, first, states, arcs, body, is_aligned, has_words)


def _aligned(offset: int, is_aligned: bool) -> int:
    return offset + -offset % 16 if is_aligned else offset


def read_file(source: Source) -> Iterator[FstHeader | Arcs]:
    """A file of one FST, or a GrammarFst of several: each header, and then its arcs. Stops at one that is not known."""
    is_grammar = source.read(0, len(GRAMMAR_MAGIC)) == GRAMMAR_MAGIC
    cursor, count = _Cursor(source, len(GRAMMAR_MAGIC) if is_grammar else 0, "GrammarFst"), 1
    if is_grammar:
        size, version, _, others, _, _ = cursor.unpack("<bibibi")
        if (size, version) != (4, 1) or others < 0:
            raise corrupt("has a damaged GrammarFst header")
        count += others
    for number in range(count):
        cursor.offset += 5 if number else 0  # the nonterminal that this one stands for
        yield (header := read_header(source, cursor.offset))
        if is_grammar and not header.has_plain_arcs:
            raise corrupt(_DAMAGED_HEADER)
        if not header.is_known:
            return
        cursor.offset = yield from read_arcs(source, header)
    if is_grammar and cursor.take(len(_GRAMMAR_END)) != _GRAMMAR_END:
        raise corrupt("does not end as a GrammarFst does")
    # States of zeros are valid, but shorter than those whose place they took. OpenFst ignores what follows an FST.
    if header.layout == "vector" and source.read(cursor.offset - _VECTOR_STATE, _ARC) == bytes(_ARC):
        raise corrupt("has zeros in place of its last states")


def read_arcs(source: Source, header: FstHeader) -> Generator[Arcs, None, int]:
    """Of an FST that `is_known`, a block at a time. Returns where it ends. An ngram FST gives only its labels."""
    if header.layout == "ngram":
        return (yield from _ngram_labels(source, header))
    end = yield from (_vector_arcs if header.layout == "vector" else _const_arcs)(source, header)
    return _lookahead_end(source, header, end) if header.fst_type in _LOOKAHEAD_TYPES else end


def arcs_by_size(header: FstHeader, size: int) -> int:
    """How many arcs a vector or const FST has that fills a file of this size. Raises Damage if none can."""
    if header.layout == "const":
        if size < (end := header.first_const_arc + _ARC * header.arcs):
            raise cut(f"after {size:,} of its {end:,} bytes")
        return header.arcs
    arcs, rest = divmod(size - header.body - _VECTOR_STATE * header.states, _ARC)
    if arcs < 0 or rest:
        raise cut(f"after {size:,} bytes, which its {header.states:,} states and their arcs cannot fill")
    return arcs


def random_paths(source: Source, header: FstHeader, count: int, steps: int) -> Iterator[list[int]]:
    """The input labels along some walks from the start of a const FST, without epsilons and self-loops."""
    chooser = random.Random(0)
    for _ in range(count):
        state, labels = header.start, []
        for _ in range(steps):
            first, arcs = _Cursor(source, header.body + _CONST_STATE * state).unpack("<4xII")
            if not arcs:
                break
            arc = _Cursor(source, header.first_const_arc + _ARC * (first + chooser.randrange(arcs)))
            label, target = arc.unpack("<I8xI")
            labels += [label] if label and target != state else []
            state = target
        yield labels


def _checked_arcs(header: FstHeader, first: int, final_weights: Numbers, counts: Numbers, rows: Numbers) -> Arcs:
    """Weights come as their bits. Each row is an arc: input label, output label, weight and target."""
    inputs, outputs, weights, targets = rows.T.copy()
    if min(inputs.min(initial=0), outputs.min(initial=0)) < 0:
        raise corrupt("is a damaged FST: an arc has a negative label")
    if targets.min(initial=0) < 0 or 0 <= header.states <= targets.max(initial=-1):
        raise corrupt("is a damaged FST: an arc leads to no state")
    if not all(bits.view("<f4").min(initial=0) > -np.inf for bits in (weights, final_weights)):
        raise corrupt("is a damaged FST: a weight is NaN or -Inf")
    states = np.arange(first, first + len(counts), dtype=np.int32)
    return Arcs(np.repeat(states, counts), inputs, outputs, targets, states[final_weights.view("<f4") < np.inf])


def _vector_arcs(source: Source, header: FstHeader) -> Generator[Arcs, None, int]:
    end, first = header.body, 0
    for words, starts in _lists(source, header.body, header.states, 1, _VECTOR_STATE // 4, _ARC // 4):
        is_arc = np.ones(len(words), bool)
        for word in range(_VECTOR_STATE // 4):
            is_arc[starts + word] = False
        yield _checked_arcs(header, first, words[starts], words[starts + 1], words[is_arc].reshape(-1, _ARC // 4))
        end, first = end + words.nbytes, first + len(starts)
    return end


def _lists(
    source: Source, offset: int, total: int, count_at: int, own_words: int, item_words: int
) -> Iterator[tuple[Numbers, NDArray[np.int64]]]:
    """Blocks of 32-bit words, and where each list starts in them. A negative `total` means all up to the end.

    A list, such as a state, has `own_words`, of which two are its 64-bit count, and that many items, such as arcs.
    """
    size, zeros = min(_BLOCK, 4 * (own_words + 4 * item_words) * total if total > 0 else _BLOCK), 0
    while total and ((data := source.read(offset, size)) or total > 0):
        words = np.frombuffer(data, "<i4", len(data) // 4)
        lengths = own_words + item_words * words[count_at:].view("<u4").astype(np.int64)
        starts = _chained((lengths + np.arange(len(lengths))).data, len(words))[: total + 1 if total > 0 else None]
        if words[starts[:-1] + count_at + 1].any() or words[count_at + 1 : count_at + 2].any():
            raise corrupt("is a damaged FST: a state has an impossible number of arcs")
        if len(starts) == 1:  # one list is longer than the block
            if len(data) < size:
                raise cut("before its last state")
            size = _state_size(source, offset, 4 * int(lengths[0]))
            continue
        words = words[: starts[-1]]
        zeros = _count_zeros(zeros, words)
        yield words, starts[:-1]
        offset, total, size = offset + words.nbytes, total - (len(starts) - 1), min(4 * size, _BLOCK)


def _chained(following: "memoryview", size: int) -> NDArray[np.int64]:
    """Where each whole list starts, and where the last ends."""
    starts, at = [0], 0
    try:
        while True:  # for every state of the FST, so as short as it can be
            starts.append(at := following[at])
    except IndexError:
        return np.array(starts if at <= size else starts[:-1], np.int64)


def _state_size(source: Source, offset: int, size: int) -> int:
    if size <= MAX_UNSIZED_BYTES:
        return size
    require(source, offset, offset + size)
    raise corrupt(f"has a state of more than the limit of {size_text(MAX_UNSIZED_BYTES)}")


def _count_zeros(so_far: int, words: Numbers) -> int:
    """The bytes in a row that hold nothing but zeros. A final state without arcs is that, and a list has many."""
    zeros = 0 if words.any() else so_far + words.nbytes
    if zeros > MAX_UNSIZED_BYTES:
        raise corrupt(f"holds only zeros for more than the limit of {size_text(MAX_UNSIZED_BYTES)}")
    return zeros


def _const_arcs(source: Source, header: FstHeader) -> Generator[Arcs, None, int]:
    """All states come first: final weight, first arc, and the counts of arcs and of input and output epsilons."""
    arcs_at, done, first, zeros = header.first_const_arc, 0, 0, 0
    arcs_by_size(header, source.extent())
    while first < header.states:
        size = _CONST_STATE * min(header.states - first, _BLOCK // _CONST_STATE + 1)
        states = _words(source, header.body + _CONST_STATE * first, size).reshape(-1, _CONST_STATE // 4)
        zeros = _count_zeros(zeros, states)
        ends = np.cumsum(states[:, 2].view("<u4"), dtype=np.int64)
        count = max(int(np.searchsorted(ends, 4 * _BLOCK // _ARC, "right")), 1)
        states, ends, arcs = states[:count], ends[:count], int(ends[count - 1])
        if done + arcs > header.arcs or (states[:, 1].view("<u4") != done + ends - states[:, 2]).any():
            raise corrupt("is a damaged FST: its states do not fit its arcs")
        rows = _words(source, arcs_at + _ARC * done, _state_size(source, arcs_at, _ARC * arcs))
        block = _checked_arcs(header, first, states[:, 0], states[:, 2], rows.reshape(-1, _ARC // 4))
        for labels, epsilons in ((block.inputs, states[:, 3]), (block.outputs, states[:, 4])):
            if arcs - np.count_nonzero(labels) != epsilons.sum():
                raise corrupt("is a damaged FST: its arcs have other epsilons than its states declare")
        yield block
        first, done = first + count, done + arcs
    if done != header.arcs:
        raise corrupt(f"is a damaged FST: it declares {header.arcs:,} arcs, but its states have {done:,}")
    return arcs_at + _ARC * done


def _words(source: Source, offset: int, size: int) -> Numbers:
    return np.frombuffer(_Cursor(source, offset, "states and arcs").take(size), "<i4")


def _lookahead_end(source: Source, header: FstHeader, offset: int) -> int:
    """A table for each side may follow: which labels can be reached from each state, as a list of intervals."""
    cursor = _Cursor(source, offset, "lookahead table")
    tables = 0
    for _ in range(2 if cursor.unpack("?")[0] else 0):
        if not cursor.unpack("?")[0] or header.fst_type == "arc_lookahead":
            continue
        if cursor.unpack("??")[1]:  # it keeps a map of the labels
            cursor.offset += 8 + 8 * _count(cursor.unpack("<q")[0])
        lists = cursor.unpack("<iq")[1]
        cursor.offset += sum(words.nbytes for words, _ in _lists(source, cursor.offset, _count(lists), 0, 3, 2))
        tables += lists >= header.states
    if not tables and header.fst_type != "arc_lookahead":
        raise corrupt("is a damaged FST: its lookahead table does not cover its states")
    return cursor.offset


def _ngram_labels(source: Source, header: FstHeader) -> Generator[Arcs, None, int]:
    """Three bitmaps, the word that leads to each state, the words of the n-grams, and then all weights."""
    cursor = _Cursor(source, header.body)
    states, ngrams, finals = cursor.unpack("<QQQ")
    if states != header.states:
        raise corrupt(_DAMAGED_HEADER)
    bitmaps = sum(8 * -(-bits // 64) for bits in (2 * states + 1, ngrams + states + 1, states))
    labels_at = cursor.offset + bitmaps + 4 * (states + 1)
    end = labels_at + 4 * (ngrams + states + 1 + finals + ngrams + 1)
    require(source, 0, end)
    for done in range(0, 4 * ngrams, _BLOCK):
        labels = _words(source, labels_at + done, min(_BLOCK, 4 * ngrams - done))
        if labels.min() <= 0:
            raise corrupt("is a damaged FST: an n-gram has no word")
        yield Arcs(labels[:0], labels, labels, labels[:0], labels[:0])
    return end


def read_fst(source: Source, start: int) -> Record | None:
    """A record of a table, to its end; what it accepts is not judged. None for a type that Kaldi does not put there."""
    header = read_header(source, start)
    weight = (_WEIGHT_BYTES | _COMPACT_WEIGHT_BYTES).get(header.arc_type)
    if header.fst_type not in ("vector", "compact_acceptor") or weight is None or header.states == -1:
        return None
    if header.fst_type == "compact_acceptor":
        if header.is_aligned or header.version < _OLDEST_VERSION or weight != 4:
            return None
        end = _skip_acceptor(source, header.body, header.states)
    elif header.arc_type in _COMPACT_WEIGHT_BYTES:
        end = _skip_compact_states(source, header.body, header.states, weight)
    else:
        blocks = _lists(source, header.body, header.states, weight // 4, weight // 4 + 2, weight // 4 + 3)
        end = header.body + sum(words.nbytes for words, _ in blocks)
    require(source, start, end)
    return Record(("lattice",) if "lattice" in header.arc_type else ("fst",), end)


def read_text_fst(source: Source, start: int, known: Kinds) -> Record:
    """Lines of arcs, from the newline after the key to a blank line."""
    forms = [form for form in _TEXT_FORMS if form[0] in known] or _TEXT_FORMS
    offset, size = start + source.read(start, _MAX_NAME).find(b"\n"), 4096  # always at a newline
    while True:
        data = source.read(offset, size)
        blank = _BLANK_LINE.search(data)
        last = blank.start() if blank else data.rfind(b"\n")
        end = offset + blank.end() if blank else None
        reaches = [match.end() if (match := lines.match(data, 1, last + 1)) else 1 for _, lines in forms]
        if max(reaches) <= last:
            raise corrupt(f"has a line that is no arc and no final state ({quoted(data[max(reaches) :], 60)})", end)
        forms = [form for form, reach in zip(forms, reaches, strict=True) if reach > last]
        kinds = tuple(dict.fromkeys(kind for kind, _ in forms))
        if end is not None:
            return Record(kinds, end)
        if len(data) < size and _FINAL_STATE_AT_END.search(data):
            return Record(kinds, offset + len(data), flaws=(_NO_BLANK_LINE,))
        if len(data) < size:
            raise cut("before the blank line that closes it")
        if last <= 0 and size >= CHUNK:
            raise corrupt(f"has a line of over {CHUNK >> 20} MiB ({quoted(data[1:])})")
        offset, size = offset + max(last, 0), _WINDOW if last > 0 else CHUNK


def _skip_acceptor(source: Source, offset: int, states: int) -> int:
    """The form inside a supervision: where each state's arcs start, then all arcs, as label, weight and target."""
    arcs_at = offset + 4 * (states + 1)
    end = arcs_at + 12 * _count(_INT32(_window(source, arcs_at - 4, 4))[0])
    if end - offset <= CHUNK and len(data := source.read(offset, end - offset)) == end - offset:
        numbers = np.frombuffer(data, "<u4")
        starts, labels, targets = numbers[: states + 1], numbers[states + 1 :: 3], numbers[states + 3 :: 3]
        if (starts[1:] < starts[:-1]).any() or ((targets >= states) & (labels != _FINAL_LABEL)).any():
            raise corrupt("has an arc that leads to no state")
        if not (labels | targets).all():
            raise corrupt("has zeros in place of an arc")
    return end


def _skip_compact_states(source: Source, offset: int, states: int, weight: int) -> int:
    """Each state is a final weight, a count and that many arcs, and each weight has its own length."""
    data, at = b"", 0
    for _ in range(states):
        if at + weight + 4 > len(data):
            offset, data, at = offset + at, _window(source, offset + at, weight + 4), 0
        at += weight + 4 + 4 * _count(_INT32(data, at + weight)[0])
        if at + 8 > len(data):
            offset, data, at = offset + at, _window(source, offset + at, 8), 0
        (arcs,) = _INT64(data, at)
        at += 8
        for _ in range(_count(arcs)):
            if at + weight + 12 > len(data):
                offset, data, at = offset + at, _window(source, offset + at, weight + 12), 0
            at += weight + 16 + 4 * _count(_INT32(data, at + 8 + weight)[0])
    return offset + at


def _window(source: Source, offset: int, needed: int) -> bytes:
    data = source.read(offset, _WINDOW)
    if len(data) < needed:
        raise cut("before its last state")
    return data


def _count(declared: int) -> int:
    if not 0 <= declared < 1 << 31:
        raise corrupt(f"has a state that declares {declared:,} arcs or labels")
    return declared
