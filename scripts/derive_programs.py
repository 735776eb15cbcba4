"""Writes kaldicheck/kaldi/programs.txt from Kaldi's source, OpenFst's programs and a list of corrections.

usage: derive_programs.py KALDI_CHECKOUT    with OpenFst's programs on PATH

Rows of programs that neither has are kept as they are.
"""

import fnmatch
import functools
import re
import shutil
import sys
from pathlib import Path

from program_table import arguments, openfst
from program_table.cpp import normalized
from program_table.kinds import kind_of
from program_table.tallies import tallies

from kaldicheck.kaldi.table import PATH, part_of, split_row

CORRECTIONS = Path(__file__).parent / "program_table/corrections.txt"
PARTS = ("argument", "option", "trait", "tally")


def derive(source: Path, classes: dict[str, str]) -> list[str]:
    code = normalized(source.read_text(errors="replace"))
    kinds = functools.partial(kind_of, program=source.stem, directory=source.parent.name)
    words = arguments.positional(code, kinds)
    words += [f"--{option}={use}" for option, use in arguments.options(code, kinds, classes).items()]
    if re.search(r"reader\d?\.Done\(\) && \w+ <", code):
        words.append("+stops-early")
    if limit := re.search(r'Register\("(min-duration|min-segment-length|min-chunk-size|max-frames)"', code):
        words.append(f"+filters={limit[1]}")
    return words + [f'"{pattern}"' for pattern in tallies(code)]


def corrected(words: list[str], correction: list[str]) -> list[str]:
    """Arguments and tallies are replaced as a whole; options and traits one by one."""
    replaced = {part_of(word) for word in correction} & {"argument", "tally"}
    names = {word.partition("=")[0] for word in correction if part_of(word) in ("option", "trait")}
    kept = [word for word in words if part_of(word) not in replaced and word.partition("=")[0] not in names]
    return sorted([*kept, *(word for word in correction if word != '""')], key=lambda word: PARTS.index(part_of(word)))


def read_rows(path: Path) -> list[list[str]]:
    return [split_row(line) for line in path.read_text().splitlines() if line and not line.startswith("#")]


def main() -> None:
    compiler = shutil.which("fstcompile")
    sources = sorted(Path(sys.argv[1], "src").glob("*bin/*.cc")) if sys.argv[1:] else []
    if not sources or not compiler:
        sys.exit(__doc__)
    classes = arguments.option_classes(Path(sys.argv[1], "src"))
    derived = {source.stem: derive(source, classes) for source in sources}
    derived |= openfst.rows(Path(compiler).parent, derived)
    for patterns, *correction in read_rows(CORRECTIONS):
        for pattern in patterns.split(","):
            if not (names := fnmatch.filter(derived, pattern)):
                sys.exit(f"{CORRECTIONS}: no program is named {pattern}")
            derived |= {name: corrected(derived[name], correction) for name in names}
    table = Path(PATH)
    rows = {name: words for name, *words in read_rows(table)} | derived
    heading = [line for line in table.read_text().splitlines() if line.startswith("#")]
    lines = [f"{name:39} {' '.join(words)}".rstrip() for name, words in sorted(rows.items())]
    table.write_text("\n".join([*heading, *lines, ""]))
    print(f"{table}: {len(rows)} programs")


if __name__ == "__main__":
    main()
