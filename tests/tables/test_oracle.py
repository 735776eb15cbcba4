"""Kaldi writes the tables, and says what is in them."""

import os
import subprocess
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kaldicheck import check_tables

pytestmark = pytest.mark.usefixtures("kaldi", "work")

# The object, and the Kaldi command that turns its text form into each encoding.
WRITERS = [
    ("matrix", "copy-matrix", "ark"),
    ("matrix", "copy-matrix", "ark,t"),
    *(("matrix", f"copy-feats --compress=true --compression-method={method}", "ark") for method in (1, 2, 3, 5)),
    ("vector", "copy-vector", "ark"),
    ("vector", "copy-vector", "ark,t"),
    ("int_vector", "copy-int-vector", "ark"),
    ("int_vector", "copy-int-vector", "ark,t"),
]
keys = st.lists(st.text("abXY019-_.:]é日", min_size=1, max_size=9), min_size=1, max_size=60, unique=True)


@st.composite
def tables(draw, writers=tuple(WRITERS)):
    """Has Kaldi write t.ark and t.scp. Gives the object, the keys, the dimension and the total length."""
    kind, writer, options = draw(st.sampled_from(writers))
    names, dim = draw(keys), draw(st.integers(2, 12))
    chance = np.random.default_rng(draw(st.integers(0, 99)))
    lengths = chance.integers(1, draw(st.sampled_from([2, 30])), len(names))

    def row(size):
        return " ".join(map(str, chance.integers(1, 99, size)))

    forms = {
        "matrix": lambda length: "[\n" + "\n".join(row(dim) for _ in range(length)) + " ]",
        "vector": lambda _: f"[ {row(dim)} ]",
        "int_vector": row,
    }
    text = "".join(f"{name} {forms[kind](length)}\n" for name, length in zip(names, lengths, strict=True))
    command = [*writer.split(), "ark:-", f"{options},scp:t.ark,t.scp"]
    subprocess.run(command, input=text.encode(), check=True, capture_output=True)
    return kind, names, None if kind == "int_vector" else dim, None if kind == "vector" else int(lengths.sum())


@given(tables())
def test_what_kaldi_writes_is_accepted_with_the_same_counts(table):
    kind, names, dim, frames = table
    for specifier in ("ark:t.ark", "scp:t.scp"):
        report = check_tables(specifier)
        (found,) = report.tables
        assert (report.findings, found.object, found.records, found.dim, found.frames) == (
            [],
            kind,
            len(names),
            dim,
            frames,
        )


@given(tables([writer for writer in WRITERS if writer[2] == "ark"]), st.data())
def test_a_cut_inside_any_record_is_found(table, data):
    names = table[1]
    starts = [int(line.rpartition(":")[2]) for line in Path("t.scp").read_text().splitlines()]
    ends = [start - len(name.encode()) - 1 for start, name in zip(starts[1:], names[1:], strict=True)]
    victim = data.draw(st.integers(0, len(names) - 1))
    os.truncate("t.ark", data.draw(st.integers(starts[victim], [*ends, os.path.getsize("t.ark")][victim] - 1)))
    for specifier in ("ark:t.ark", "scp:t.scp"):
        first = check_tables(specifier).findings[0]
        assert (first.code, first.severity, first.key) == ("table-truncated", "error", names[victim])
    assert set(check_tables("scp:t.scp").bad_keys) == set(names[victim:])


@settings(max_examples=100)
@given(tables(), st.lists(st.tuples(st.floats(0, 1), st.integers(0, 5), st.binary(max_size=8)), min_size=1, max_size=4))
def test_damage_gives_no_traceback_and_no_large_allocation(_table, edits):
    content = bytearray(Path("t.ark").read_bytes())
    for place, length, replacement in edits:
        start = int(place * min(len(content), 400))
        content[start : start + length] = replacement
    Path("t.ark").write_bytes(content)
    tracemalloc.start()
    verdicts = {check_tables(specifier).verdict for specifier in ("ark:t.ark", "scp:t.scp")}
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (verdicts <= {"ok", "warning", "failed"}, peak < 30 << 20) == (True, True)


@pytest.mark.parametrize(
    "selection", ["[0:3]", "[2:6]", "[2:7]", "[:,1:2]", "[0:1,0:3]", "[3]", "[3:1]", "[0:4:2]", "[]"]
)
def test_ranges_are_judged_as_kaldi_judges_them(selection):
    Path("m").write_text("[\n" + "1 2 3\n" * 5 + "]\n")
    Path("t.scp").write_text(f"a m{selection}\n")
    kaldi = subprocess.run(["feat-to-len", "scp:t.scp", "ark,t:-"], capture_output=True, text=True)
    report = check_tables("t.scp")
    assert (report.verdict == "ok") == (kaldi.returncode == 0)
    assert kaldi.returncode or report.tables[0].frames == int(kaldi.stdout.split()[1])
