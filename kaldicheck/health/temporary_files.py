"""The temporary files of Kaldi's scripts and of `sort`: their names, their modes, and what is written in them.

Left out are the plain `mktemp` names, such as tmp.XXXX, which any program may have made.
"""

import re
from dataclasses import dataclass

DIRECTORY_MODE, FILE_MODE = 0o700, 0o600  # from `mktemp -d` and mkstemp
_RANDOM = "[A-Za-z0-9]"
KALDI_NAME = re.compile(rf"kaldi\.(?P<random>{_RANDOM}{{4}})")
SORT_NAME = re.compile(rf"sort(?P<random>{_RANDOM}{{6}})")
USER_NAME = re.compile(rf"(?P<user>.+)_(?P<random>{_RANDOM}{{5}})")  # ${USER}_XXXXX
NAME_IN_TEXT = re.compile(rf"kaldi\.{_RANDOM}{{4}}|sort{_RANDOM}{{6}}|_{_RANDOM}{{5}}(?!{_RANDOM})")
TEMPLATE_IN_TEXT = re.compile(r"""kaldi\.(?:XXXX|["'$%{])|_XXXXX""")  # in a script that makes such names


@dataclass(frozen=True)
class Content:
    pattern: bytes
    in_lines: bool = True  # so that the pattern holds from any line on, and not only at the start

    def holds(self, head: bytes, tail: bytes) -> bool:
        return all(re.match(self.pattern, part) for part in ([head, tail] if self.in_lines else [head]))


# A script can be killed at any byte, so an empty file and a cut last line are allowed.
_KEYS = Content(rb"(?:[^\s\0]*\r?\n)*[^\s\0]*\Z")
_LENGTHS = Content(rb"(?:\S+ \d+ ?\n)*\S*(?: \d* ?)?\Z")
_TEXT = Content(rb"[^\0]*\Z")
_FEATURES = Content(rb"[^\s\0]+ \0B(?:CM[23]?|FM) |\0*\Z", in_lines=False)  # a crash can leave only zeros
_FST = Content(rb"(?:\0B)?\xd6\xfd\xb2\x7e|\Z", in_lines=False)
_DRAWING = Content(rb"%PDF|%!PS|<\?xml|\x89PNG|\Z", in_lines=False)


@dataclass(frozen=True)
class ScriptDirectory:
    """The directory that some scripts make. It holds regular files only."""

    scripts: tuple[str, ...]
    first: str  # a pattern for the file that they write before any other
    files: dict[str, Content]  # the content, by a pattern for the name
    name: re.Pattern[str] = KALDI_NAME
    one_stem: bool = False  # the names differ only in their extensions

    def content_of(self, file_name: str) -> Content | None:
        return next((content for name, content in self.files.items() if re.fullmatch(name, file_name)), None)


_SET = "(?:train|dev|test|eval)"
SCRIPT_DIRECTORIES = (
    ScriptDirectory(("train.sh", "pretrain_dbn.sh"), r"train\.ark", {r"(?:train|cv)\.ark": _FEATURES}),
    ScriptDirectory(
        ("validate_data_dir.sh",),
        "utts",
        {
            r"utts(?:\.(?:txt|wav|r2fc|feats|utt2warp|utt2dur|utt2num_frames))?": _KEYS,
            r"recordings(?:\.(?:wav|r2fc|reco2dur))?|speakers(?:\.(?:cmvn|spk2gender|spk2warp))?": _KEYS,
        },
    ),
    ScriptDirectory(("fix_data_dir.sh",), "recordings|speakers", {r"(?:recordings|speakers|utts)(?:\.tmp)?": _KEYS}),
    ScriptDirectory(("validate_targets_dir.sh",), r"len\.targets", {r"len\.(?:targets|feats)": _LENGTHS}),
    ScriptDirectory(("format_lm_sri.sh",), "voc", {"voc": _KEYS}),
    ScriptDirectory(
        ("show_lattice.sh",),
        r".+\.(?:pdf|ps|svg|png)",  # written second, but an FST alone could be anybody's
        {r".+\.fst": _FST, r".+\.(?:pdf|ps|svg|png)": _DRAWING},
        one_stem=True,
    ),
    ScriptDirectory(("subset_data_tr_cv.sh",), "speakers(?:_cv)?", {"speakers(?:_cv|_trn)?": _KEYS}, name=USER_NAME),
    ScriptDirectory(
        ("timit_data_prep.sh",),
        "dev_spk",
        {rf"{_SET}_spk": _KEYS, rf"{_SET}_(?:sph\.uttids|phn\.(?:flist|uttids|trans))": _TEXT},
    ),
    ScriptDirectory(
        ("gp_prep_flists.sh",),
        "dev_spk",
        {
            rf"(?:{_SET}|all)_spk": _KEYS,
            rf"trans_(?:rmn|trl)\.list|{_SET}_(?:basenames(?:_wav2?)?|[A-Z]{{2}}(?:_wav\.scp|\.trans))": _TEXT,
        },
    ),
    ScriptDirectory(
        ("farsdat_data_prep.sh",),
        r"wav\.flist",
        {
            r"(?:wav|phn)\.(?:flist|uttids)|phn\.trans|segments|text|wav\.scp|spk_session": _TEXT,
            rf"{_SET}_spk\.list|(?:{_SET}|dev\+test)\.sent": _TEXT,
        },
    ),
    ScriptDirectory(("format_text.sh",), r"src\.tmp", {r"(?:src|rem|line|num)\.tmp": _TEXT}),
)
# They keep their directory for as long as they run, days for nnet1, and name it only inside scp files.
SCRIPTS = frozenset(script for kind in SCRIPT_DIRECTORIES for script in kind.scripts)
