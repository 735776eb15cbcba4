#!/usr/bin/env python3
"""Damage tables of every kind, and compare what `kaldicheck ark` says of each with what Kaldi does with it."""

import argparse
import contextlib
import hashlib
import json
import os
import random
import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from table_samples import KINDS, prepare, write

from kaldicheck import Report, check_tables

LOG_LINE = b"LOG (copy-feats[5.5]:main():copy-feats.cc:143) Copied 6 feature matrices.\n"
OTHER_LINE = b"bash: warning: setlocale: LC_ALL: cannot change locale\n"
# Some programs only warn of a record that they cannot read, and exit 0.
_REFUSAL = re.compile(rb"^ERROR|Object read failed|Invalid archive file|Failed to load object|invalid line in", re.M)
_COLUMNS = ("refused", "called valid", "read", "called errors", "read unchanged", "false alarms")

Answers = dict[str, str | None]  # what `kaldi_reads` has found, by a digest of the question


def _spliced(data: bytes, chance: random.Random, new: bytes, removed: int = 0) -> bytes:
    at = chance.randrange(len(data))
    return data[:at] + new + data[at + removed :]


def _at_a_line(data: bytes, chance: random.Random, edit: Callable[[bytes], bytes]) -> bytes:
    lines = data.splitlines(keepends=True)
    at = chance.randrange(len(lines))
    return b"".join([*lines[:at], edit(lines[at]), *lines[at + 1 :]])


DAMAGES: dict[str, Callable[[bytes, random.Random], bytes]] = {
    "cut": lambda data, chance: data[: chance.randrange(len(data))],
    "end cut": lambda data, chance: data[: -chance.randint(1, 30)],
    "byte changed": lambda data, chance: _spliced(data, chance, chance.randbytes(1), 1),
    "letter put in": lambda data, chance: _spliced(data, chance, b"x"),
    "bytes lost": lambda data, chance: _spliced(data, chance, b"", chance.randint(1, 40)),
    "zeros": lambda data, chance: _spliced(data, chance, bytes(32), 32),
    "log line": lambda data, chance: _spliced(data, chance, LOG_LINE),
    "other line": lambda data, chance: _at_a_line(data, chance, lambda line: OTHER_LINE + line),
    "lines joined": lambda data, chance: _at_a_line(data, chance, lambda line: line.rstrip(b"\n")),
    "line lost": lambda data, chance: _at_a_line(data, chance, lambda _: b""),
    "written again": lambda data, chance: data[: chance.randrange(len(data))] + data,
    "CRLF": lambda data, _: data.replace(b"\n", b"\r\n"),
}


class Case(NamedTuple):
    table: str  # its kind and form
    damage: str
    specifier: str
    kaldi: str  # "refused", "read" or "read unchanged"
    report: Report

    @property
    def is_missed(self) -> bool:
        return self.kaldi == "refused" and self.report.verdict == "ok"

    @property
    def is_false_alarm(self) -> bool:
        return self.kaldi == "read unchanged" and self.report.verdict == "failed"


def kaldi_reads(kind: str, specifier: str, answers: Answers) -> str | None:
    """A digest of what Kaldi made of the table, or None if it refused it."""
    question = hashlib.sha1(f"{kind} {specifier}".encode() + Path("t.ark").read_bytes() + Path("t.scp").read_bytes())
    if (name := question.hexdigest()) not in answers:
        command = f"ulimit -c 0 -v 1000000 -t 5; TABLE={specifier}; exec {KINDS[kind].reader}"
        done = subprocess.run(["bash", "-c", command], capture_output=True)
        refused = done.returncode not in (0, 1) or _REFUSAL.search(done.stderr)
        answers[name] = None if refused else hashlib.sha1(done.stdout).hexdigest()
    return answers[name]


def cases(kind: str, rounds: int, answers: Answers, seed: int = 0) -> Iterator[Case]:
    """Works in the current directory, in which `prepare` has run. The first cases of each form are undamaged."""
    for form in KINDS[kind].forms:
        archive, scp = write(kind, form, Path())
        whole = kaldi_reads(kind, "ark:t.ark", answers)
        chance = random.Random(f"{seed} {kind} {form}")
        trials = [("none", archive, scp, name) for name in ("ark:t.ark", "scp:t.scp")]
        for damage, apply in DAMAGES.items():
            for number in range(1 if damage == "CRLF" else rounds):
                trials.append((damage, apply(archive, chance), scp, "ark:t.ark"))
                if number % 4 == 1:
                    trials.append((damage, apply(archive, chance), scp, "scp:t.scp"))
                if number % 8 == 2 and scp:
                    trials.append((f"{damage} in the scp", archive, apply(scp, chance), "scp:t.scp"))
        for damage, archive, lines, specifier in trials:
            if scp or specifier == "ark:t.ark":
                Path("t.ark").write_bytes(archive)
                Path("t.scp").write_bytes(lines)
                read = kaldi_reads(kind, specifier, answers)
                outcome = "refused" if read is None else "read unchanged" if read == whole else "read"
                yield Case(f"{kind}, {form}", damage, specifier, outcome, check_tables(specifier))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(KINDS), help=f"of: {', '.join(KINDS)}")
    parser.add_argument("--rounds", type=int, default=8, help="how often each damage is tried on each table")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a directory for Kaldi's answers, and the tables judged wrongly")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        kept = (options.keep or Path(scratch)).resolve()
        kept.mkdir(parents=True, exist_ok=True)
        answers: Answers = {}
        with contextlib.suppress(FileNotFoundError):
            answers = json.loads((kept / "answers.json").read_text())
        os.chdir(scratch)
        prepare(Path())
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for kind in options.kinds:
            for number, case in enumerate(cases(kind, options.rounds, answers, options.seed)):
                counts[case.table].update(_columns_of(case))
                if case.is_missed or case.is_false_alarm:
                    name = f"{case.table} {number} {case.damage} {case.specifier[:3]} {case.kaldi}"
                    (kept / name).write_bytes(Path("t.ark").read_bytes())
            (kept / "answers.json").write_text(json.dumps(answers))
    print(f"{'':28}" + "".join(f"{column:>16}" for column in _COLUMNS))
    for table, row in {**counts, "all": sum(counts.values(), Counter[str]())}.items():
        print(f"{table:28}" + "".join(f"{row[column]:16}" for column in _COLUMNS))


def _columns_of(case: Case) -> list[str]:
    wrong = {
        "called valid": case.is_missed,
        "called errors": case.kaldi == "read" and case.report.verdict == "failed",
        "false alarms": case.is_false_alarm,
    }
    return [case.kaldi, *(column for column, applies in wrong.items() if applies)]


if __name__ == "__main__":
    main()
