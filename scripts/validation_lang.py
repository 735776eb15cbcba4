"""Dictionaries and lang directories for compare_validation.py: Kaldi's scripts make them, and each gets one edit.

Nothing that Kaldi's validators refuse may pass.
"""

import random
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from validation_edits import Case, Lines, appended, at_line, everywhere, last_fields

from kaldicheck import check_paths

_PREPARE = r"""
ln -s "$1" utils; echo 'export LC_ALL=C PATH=$PWD/utils:$PATH' > path.sh; . ./path.sh; mkdir dict.plain; cd dict.plain
printf '%s\n' '<unk> spn' 'a a1' 'a e' 'add a2 d' 'bed b e d' 'dead d e d' 'dad d a2 d' 'ad a2 d' > lexicon.txt
printf '%s\n' sil spn > silence_phones.txt; printf '%s\n' 'a1 a2' b d e > nonsilence_phones.txt
echo sil > optional_silence.txt; printf '%s\n' 'sil spn' a1 > extra_questions.txt; cd ..
for name in probabilities silence nonterminals; do cp -r dict.plain dict.$name; done
sed 's/ / 1.0 0.4 1.1 0.9 /' dict.plain/lexicon.txt > dict.silence/lexiconp_silprob.txt
sed 's/ / 1.0 /' dict.plain/lexicon.txt | tee dict.silence/lexiconp.txt > dict.probabilities/lexiconp.txt
printf '%s\n' '<s> 0.9' '</s>_s 2.0' '</s>_n 0.1' 'overall 0.2' > dict.silence/silprob.txt
printf '#nonterm:%s\n' name place > dict.nonterminals/nonterminals.txt
printf '%s\n' '\data\' 'ngram 1=5' 'ngram 2=2' '\1-grams:' '-99 <s> -0.3' '-0.6 </s>' '-0.6 a -0.3' '-0.6 bed' \
  '-0.6 dad' '\2-grams:' '-0.3 <s> a' '-0.3 a bed' '\end\' > lm.arpa
lang() {
  cp -r dict.$2 source; utils/prepare_lang.sh "${@:3}" source '<unk>' temporary lang.$1; rm -r source temporary
  arpa2fst --disambig-symbol='#0' --read-symbol-table=lang.$1/words.txt lm.arpa lang.$1/G.fst
}
lang plain plain; lang silence silence; lang nonterminals nonterminals
lang no-positions plain --position-dependent-phones false
"""
_NOT_VALIDATED = re.compile(r"align_lexicon|nonterm|left_context")  # in phones/


def _swapped(lines: Lines, at: int) -> Lines:
    return [*lines[: max(at - 1, 0)], *lines[max(at - 1, 0) : at + 1][::-1], *lines[at + 1 :]]


def _first_field(field: bytes) -> Callable[[Lines, int], Lines]:
    return at_line(lambda line: b" ".join([field, *line.split()[1:]]))


def _number_changed(line: bytes) -> bytes:
    return re.sub(rb"\d+(?=\D*$)", lambda number: b"%d" % (int(number[0]) + 1), line)


EDITS: dict[str, Callable[[Lines, int], Lines | None]] = {
    "none": lambda lines, _: lines,
    "file removed": lambda *_: None,
    "file emptied": lambda *_: [],
    "file cut": lambda lines, _: [b"".join(lines)[: len(b"".join(lines)) // 2]],
    "line removed": lambda lines, at: lines[:at] + lines[at + 1 :],
    "line doubled": lambda lines, at: lines[: at + 1] + lines[at:],
    "lines swapped": _swapped,
    "line copied over": lambda lines, at: [*lines[:at], lines[at - 1], *lines[at + 1 :]],
    "field removed": at_line(lambda line: b" ".join(line.split()[:-1])),
    "field added": appended(b" 1"),
    "number changed": at_line(_number_changed),
    "last field x": last_fields(b"x"),
    "last field 0": last_fields(b"0"),
    "first field #0": _first_field(b"#0"),
    "first field 2": _first_field(b"2"),
    "first field spn": _first_field(b"spn"),
    "other boundary": at_line(lambda line: re.sub(rb"(begin|nonword|singleton)$", b"internal", line)),
    "last newline removed": lambda lines, _: [*lines[:-1], lines[-1].rstrip(b"\n")],
    "blank line": lambda lines, at: [*lines[:at], b"\n", *lines[at:]],
    "tabs for spaces": everywhere(b" ", b"\t"),
    "spaces at line ends": everywhere(b"\n", b" \n"),
    "CRLF": everywhere(b"\n", b"\r\n"),
    "byte order mark": lambda lines, _: [b"\xef\xbb\xbf", *lines],
    "UTF-16": lambda lines, _: [b"".join(lines).decode().encode("utf-16")],
    "non-breaking space": appended("\u00a0".encode()),
}
_FST_EDITS = ("file removed", "file emptied", "file cut", "no states", "not sorted", "arc removed", "label changed")
# What else kaldicheck refuses: by a pattern for "edit in file", the harm that the validator does not see.
STRICTER = {
    r"file emptied in lexicon": "an empty lexicon, from which no lang directory can be made",
    r"byte order mark in (lexicon|words)": "a byte order mark, which changes the first word",
    r"(file emptied|line removed|line copied over) in silprob": "a line of silprob.txt is lost",
    r"non-breaking space in (silprob|nonterminals)": "a Unicode space on which prepare_lang.sh fails later",
    r"(file (cut|emptied|of another directory)|lines? .*|.*field.*|number changed) in topo": "Kaldi refuses the topo",
    r"(file (cut|of another directory)|line (removed|copied over)|.* field .*|number changed) in (words|phones).txt": (
        "a symbol table is not that of the FSTs"
    ),
    r"CRLF in oov.int": "a CR in oov.int, which the training scripts pass on to sym2int.pl",
    r"(file \w+|file of another directory|no states) in L": "L is lost, or is that of another directory",
    r"(label changed|arc removed) in L": "L has a wrong path that the validator's random sentence did not take",
    r"(label changed|arc removed|file of another directory) in G": "G has a label that is not in words.txt",
}


def _run(script: str, recipe: Path, *arguments: object) -> bool:
    command = ["bash", "-ec", script, "bash", *map(str, arguments)]
    return subprocess.run(command, cwd=recipe, capture_output=True, timeout=120).returncode == 0


def _edit_text(path: Path, edit: str, place: float) -> None:
    lines = path.read_bytes().splitlines(keepends=True) or [b"\n"]
    path.unlink()
    if (changed := EDITS[edit](lines, int(place * len(lines)))) is not None:
        path.write_bytes(b"".join(changed))


def _edit_fst(path: Path, edit: str, chance: random.Random) -> None:
    arcs = subprocess.run(["fstprint", path], capture_output=True, check=True).stdout.splitlines()
    at = chance.choice([index for index, arc in enumerate(arcs) if len(arc.split()) > 3])
    fields = arcs[at].split()
    fields[chance.choice([2, 3])] = b"%d" % chance.randrange(14)
    changed = {"no states": [], "not sorted": arcs[:1] + arcs[:0:-1], "arc removed": arcs[:at] + arcs[at + 1 :]}
    path.write_bytes(b"\n".join([*changed.get(edit, [*arcs[:at], b" ".join(fields), *arcs[at + 1 :]]), b""]))
    sort = f"fstarcsort --sort_type={'ilabel' if path.name == 'G.fst' else 'olabel'}"
    _run(f'fstcompile "$1" | {"cat" if edit == "not sorted" else sort} > new; mv new "$1"', path.parent, path)


def _damage(directory: Path, others: list[Path], chance: random.Random) -> str:
    files = sorted(path for path in directory.rglob("*") if path.is_file())
    files = [path for path in files if path.parent.name != "phones" or not _NOT_VALIDATED.search(path.name)]
    path = chance.choices(files, [1 if path.parent.name == "phones" else 4 for path in files])[0]
    name, place = path.relative_to(directory), chance.random()
    edit = chance.choice(_FST_EDITS if path.suffix == ".fst" else list(EDITS))
    if chance.random() < 0.1 and (other := chance.choice(others) / name).exists():
        shutil.copy(other, path)
        return f"file of another directory in {name}"
    if edit not in EDITS:
        _edit_fst(path, edit, chance)
    elif edit.startswith("line") and name.parts[0] == "phones" and chance.random() < 0.5:
        for form in path.parent.glob(f"{path.stem}.[ti][xn]t"):
            _edit_text(form, edit, place)
        if (numbers := path.with_suffix(".csl")).exists():
            numbers.write_bytes(b":".join(path.with_suffix(".int").read_bytes().split()) + b"\n")
        return f"{edit} in {name.with_suffix('.*')}"
    else:
        _edit_text(path, edit, place)
    return f"{edit} in {name}"


def _cases(prefix: str, validator: str, utils: Path, count: int, chance: random.Random) -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as name:
        recipe = Path(name)
        if not _run(_PREPARE, recipe, utils):
            raise SystemExit("utils/prepare_lang.sh or arpa2fst failed; are Kaldi's programs on PATH?")
        valid = sorted(recipe.glob(f"{prefix}.*"))
        for _ in range(count):
            original = chance.choice(valid)
            directory = Path(shutil.copytree(original, recipe / "case"))
            damage = _damage(directory, valid, chance)
            report = check_paths(directory)
            we_pass = report.verdict != "failed"
            reason = next((why for edits, why in STRICTER.items() if re.match(edits, damage) and not we_pass), None)
            description = f"{damage} of {original.name}" + "".join(f": {f.message}" for f in report.findings[:1])
            yield Case(description, _run(f"{validator} case", recipe), we_pass, reason)
            shutil.rmtree(directory)


def dictionary_cases(utils: Path, count: int, chance: random.Random) -> Iterator[Case]:
    return _cases("dict", "utils/validate_dict_dir.pl", utils, count, chance)


def lang_cases(utils: Path, count: int, chance: random.Random) -> Iterator[Case]:
    return _cases("lang", "utils/validate_lang.pl --skip-determinization-check", utils, count, chance)
