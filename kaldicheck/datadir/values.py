"""What may follow the key in the files of a data directory."""

import math
import os
import re

from kaldicheck import codes
from kaldicheck.datadir.faults import Fault, FileFaults, quoted
from kaldicheck.datadir.keyed import KeyedFile, joined
from kaldicheck.datadir.toolkits import KALDI, Toolkit
from kaldicheck.kaldi.specifier import parse_rxfilename

_RESERVED_WORD = Fault(
    codes.RESERVED_WORD, "<s>, </s> or #0 as a word, which Kaldi keeps for its grammars", "remove it", scope="scripts"
)
_GRAPH_SYMBOL = Fault(
    codes.RESERVED_WORD,
    "<eps> or a disambiguation symbol as a word, which Kaldi's graphs drop",
    "remove it",
    "warning",
    scope="kaldi",
)
NO_WORDS = Fault(codes.LABELS_EMPTY, "an empty transcript", None, "warning", "utterance")
_RESERVED_WORDS = (b"<s>", b"</s>", b"#0")
_SYMBOL = re.compile(rb"(?<!\S)(?:</?s>|<eps>|#\d+)(?!\S)")
_SYMBOL_SIGNS = re.compile(rb"<(?:/?s|eps)>"), re.compile(rb"#\d")  # apart, each is found by its first byte

_TILDE = Fault(
    codes.MALFORMED_LINE, "a path that starts with '~', which only a shell expands", "write the path in full"
)
_NO_FINAL_BAR = Fault(
    codes.MALFORMED_LINE, "what looks like a command, without its final '|'", "end the line with ' |'"
)
_INVALID_NAME = Fault(codes.MALFORMED_LINE, "a value that Kaldi takes neither for a file nor for a command")
_NOT_A_PATH = re.compile(rb"\n(?:-\n|ark|scp)")
_USUAL_PROGRAM = re.compile(rb"(\S*/)?(sox|ffmpeg|flac|sph2pipe|cat|gunzip|zcat|mpg123|lame|wav-\w+|copy-\w+)\s")


def check_transcripts(text: KeyedFile, faults: FileFaults) -> None:
    if all(text.values) and not any(sign.search(words) for words in joined(text.values) for sign in _SYMBOL_SIGNS):
        return
    for key, line, words in text.rows(text.values):
        if not words:
            faults.add(NO_WORDS, text.path, key, line)
        elif (b"<" in words or b"#" in words) and (symbols := _SYMBOL.findall(words)):
            reserved = [symbol for symbol in symbols if symbol in _RESERVED_WORDS]
            fault = _RESERVED_WORD if reserved else _GRAPH_SYMBOL
            faults.add(fault, text.path, key, line, quoted((reserved or symbols)[0]))


def check_locations(scp: KeyedFile, toolkit: Toolkit, faults: FileFaults) -> None:
    """Values that can be judged without opening them. Those at fault are emptied, so that nothing tries to."""
    if all(map(_are_plain_paths, joined(scp.values))):
        return
    only_paths = Fault(
        codes.MALFORMED_LINE,
        f"more than a key and a path: {toolkit.title} runs no command, and takes no blank in a path",
        "write the audio to files, and list those",
    )
    for index, value in enumerate(scp.values):
        is_command = value.endswith(b"|")
        if not value or (is_command and toolkit.audio_commands and value[0] not in b"~|" and 0 not in value):
            continue
        name = parse_rxfilename(os.fsdecode(value))
        if value.startswith(b"~"):
            fault, detail = _TILDE, quoted(value)
        elif not toolkit.audio_commands and (is_command or len(value.split()) > 1):
            fault, detail = only_paths, quoted(value)
        elif name.kind in ("invalid", "stdin") and toolkit is KALDI:
            fault, detail = _INVALID_NAME, f"{quoted(value)} {name.problem or 'stands for standard input'}"
        elif name.kind == "file" and _USUAL_PROGRAM.match(value) and not os.path.exists(name.path or ""):
            fault, detail = _NO_FINAL_BAR, quoted(value)
        else:
            continue
        faults.add(fault, scp.path, scp.keys[index], scp.lines[index], detail)
        scp.values[index] = b""


def _are_plain_paths(values: bytes) -> bool:
    return not any(byte in values for byte in b"~|] \t\0") and not _NOT_A_PATH.search(values)


def check_range(file: KeyedFile, low: float, high: float, faults: FileFaults) -> None:
    """Numbers have to lie strictly between the two. Those at fault become NaN."""
    numbers = file.numbers[0]
    if min(numbers) > low and max(numbers) < high:  # a NaN in front fails this, and any other is passed over
        return
    bounds = f"greater than {low:g}" if math.isinf(high) else f"strictly between {low:g} and {high:g}"
    fault = Fault(codes.MALFORMED_LINE, f"a value that is not {bounds}")
    for index, number in enumerate(numbers):
        if number <= low or number >= high:
            faults.add(fault, file.path, file.keys[index], file.lines[index], f"{number:g}")
            numbers[index] = math.nan


def check_choices(file: KeyedFile, faults: FileFaults) -> None:
    """The last field of spk2gender or of reco2file_and_channel."""
    is_gender = file.name == "spk2gender"
    choices = (b"m", b"f") if is_gender else (b"A", b"B")
    wrong = Fault(
        codes.MALFORMED_LINE,
        "a gender other than m or f" if is_gender else "a channel other than A or B",
        scope="scripts",
    )
    numbered = Fault(codes.MALFORMED_LINE, "channel 1, where scoring expects A or B", severity="warning", scope="kaldi")
    for key, line, value in file.rows(file.columns[-1]):
        if value and value not in choices:
            faults.add(numbered if value == b"1" and not is_gender else wrong, file.path, key, line, quoted(value))
