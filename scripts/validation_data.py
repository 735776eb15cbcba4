"""Data directories for compare_validation.py: each is a valid one with up to two edits, under random flags."""

import os
import random
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from validation_edits import Case, Edit, appended, at_line, everywhere, last_fields

from kaldicheck import check_data

Files = dict[str, bytes]

FLAGS = ("no_feats", "no_text", "no_wav", "no_spk_sort", "non_print")
OPTIONAL = (
    "cmvn.scp",
    "vad.scp",
    "utt2dur",
    "utt2num_frames",
    "utt2lang",
    "utt2uniq",
    "utt2warp",
    "spk2warp",
    "spk2gender",
    "reco2dur",
    "reco2file_and_channel",
)
BY_RECORDING = ("wav.scp", "reco2dur", "reco2file_and_channel")
ALL = ("utt2spk", "spk2utt", "text", "segments", "wav.scp", "feats.scp", *OPTIONAL)


def but(*names: str) -> tuple[str, ...]:
    return tuple(name for name in ALL if name not in names)


def reversed_values(line: bytes) -> bytes:
    key, *values = line.split()
    return b" ".join([key, *reversed(values)])


EDITS = (
    Edit("file removed", but("segments"), lambda *_: None),
    Edit("file emptied", ALL, lambda *_: [], stricter=True),
    Edit("line removed", but("segments"), lambda lines, at: lines[:at] + lines[at + 1 :]),
    Edit("line doubled", ALL, lambda lines, at: lines[: at + 1] + lines[at:]),
    Edit("lines reversed", ALL, lambda lines, _: lines[::-1]),
    Edit("key changed", but("segments"), at_line(lambda line: line.replace(b" ", b"x ", 1))),
    Edit("line added", but("segments", *BY_RECORDING), lambda lines, _: [*lines, b"z" + lines[-1]]),
    Edit("last newline removed", ALL, lambda lines, _: [*lines[:-1], lines[-1][:-1]]),
    Edit("tabs for spaces", ALL, everywhere(b" ", b"\t")),
    Edit("spaces at line ends", ALL, everywhere(b"\n", b" \n")),
    Edit("blank line", but("utt2spk"), lambda lines, at: [*lines[:at], b"\n", *lines[at:]]),
    Edit("byte order mark", ALL, lambda lines, _: [b"\xef\xbb\xbf" + lines[0], *lines[1:]]),
    Edit("CRLF", but("utt2lang", "utt2uniq", "utt2warp", "spk2warp", "utt2num_frames"), everywhere(b"\n", b"\r\n")),
    Edit("extra field", ("utt2dur", "utt2num_frames", "spk2gender", "utt2warp", "reco2dur"), appended(b" 1")),
    Edit("zero", ("utt2dur", "utt2num_frames", "reco2dur", "utt2warp", "spk2warp"), last_fields(b"0")),
    Edit("1.5", ("utt2num_frames", "utt2warp", "spk2warp", "spk2gender"), last_fields(b"1.5")),
    Edit("channel 1", ("reco2file_and_channel",), last_fields(b"1")),
    Edit("channel C", ("reco2file_and_channel",), last_fields(b"C")),
    Edit("other speaker", ("utt2spk",), last_fields(b"s0")),
    Edit("tilde", ("wav.scp",), last_fields(b"~/a.wav")),
    Edit("command", ("wav.scp",), last_fields(b"flac -cds a.flac |")),
    Edit("segment backwards", ("segments",), last_fields(b"2", b"1")),
    Edit("<s> in text", ("text",), appended(b" <s>")),
    Edit("#0 in text", ("text",), appended(b" #0 a")),
    Edit("<eps> in text", ("text",), appended(b" <eps>")),
    Edit("empty transcript", ("text",), at_line(lambda line: line.split()[0])),
    Edit("control character", ("text",), appended(b" a\x07")),
    Edit("non-breaking space", ("text",), appended(" a\u00a0b".encode())),
    Edit("Latin-1", ("text",), appended(b" caf\xe9")),
    Edit("third field in utt2spk", ("utt2spk",), appended(b" x"), stricter=True),
    Edit("blank line in utt2spk", ("utt2spk",), lambda lines, _: [*lines, b"\n"], stricter=True),
    Edit("key alone", ("feats.scp", "wav.scp", "utt2lang"), at_line(lambda line: line.split()[0]), stricter=True),
    Edit("command without '|'", ("wav.scp",), last_fields(b"flac -cds a.flac"), stricter=True),
    Edit("not a number", ("utt2dur", "reco2dur"), last_fields(b"abc"), stricter=True),
    Edit("decimal comma", ("utt2dur", "segments"), everywhere(b".", b","), stricter=True),
    Edit("negative start", ("segments",), last_fields(b"-1", b"1.5"), stricter=True),
    Edit("segment of 1 ms", ("segments",), last_fields(b"1.000", b"1.001"), stricter=True),
    Edit("segment removed", ("segments",), lambda lines, _: lines[1:], stricter=True),
    Edit("wrong duration", ("utt2dur", "reco2dur"), last_fields(b"0.5"), stricter=True),
    Edit("CRLF in a file of values", ("utt2lang", "utt2uniq", "utt2warp"), everywhere(b"\n", b"\r\n"), stricter=True),
    Edit("zero-width space", ("text",), appended(" a\u200bb".encode()), stricter=True),
    Edit("NUL", ("text",), appended(b" a\0b"), stricter=True),
    Edit("other scripts", ("text",), appended(" café 你好".encode()), laxer=True),
    Edit("#0 inside a word", ("text",), appended(b" no.#0"), laxer=True),
    Edit(
        "segment to -1",
        ("segments",),
        at_line(lambda line: line.rsplit(b" ", 1)[0] + b" -1"),
        stricter=True,
        laxer=True,
    ),
    Edit("channel in segments", ("segments",), appended(b" 0"), laxer=True),
    Edit("unused recording", BY_RECORDING, lambda lines, _: [*lines, b"z" + lines[-1]], laxer=True),
    Edit("spk2utt in another order", ("spk2utt",), at_line(reversed_values), laxer=True),
    Edit("one tab in utt2spk", ("utt2spk",), at_line(lambda line: line.replace(b" ", b"\t")), laxer=True),
)


def valid_directory(chance: random.Random) -> Files:
    has_segments = chance.random() < 0.5
    rows: dict[str, list[str]] = {name: [] for name in ALL}
    for speaker in (f"s{number}" for number in range(1, chance.randint(2, 5))):
        keys = [f"{speaker}-u{number}" for number in range(chance.randint(2, 5))]
        rows["spk2utt"].append(f"{speaker} {' '.join(keys)}")
        for name, value in (("cmvn.scp", "cmvn.ark:3"), ("spk2gender", chance.choice("mf")), ("spk2warp", "1.1")):
            rows[name].append(f"{speaker} {value}")
        for recording in [f"r-{speaker}"] if has_segments else keys:
            rows["wav.scp"].append(f"{recording} audio/{recording}.wav")
            rows["reco2dur"].append(f"{recording} {3 * len(keys) if has_segments else 2.5}")
            rows["reco2file_and_channel"].append(f"{recording} {recording} {chance.choice('AB')}")
        for number, key in enumerate(keys):
            values = {
                "utt2spk": speaker,
                "text": " ".join(chance.choices(("yes", "no", "it's", "<unk>", "[noise]"), k=chance.randint(1, 5))),
                "segments": f"r-{speaker} {3 * number}.0 {3 * number + 2}.5",
                "feats.scp": f"raw.ark:{100 * number + 6}",
                "vad.scp": f"vad.ark:{100 * number + 6}",
                "utt2dur": "2.5",
                "utt2num_frames": "248",
                "utt2lang": "en",
                "utt2uniq": key,
                "utt2warp": "0.9",
            }
            for name, value in values.items():
                rows[name].append(f"{key} {value}")
    absent = {name for name in OPTIONAL if chance.random() < 0.4} | {"" if has_segments else "segments"}
    return {name: "".join(f"{row}\n" for row in rows[name]).encode() for name in ALL if name not in absent}


def edited_directory(edits: list[Edit], chance: random.Random) -> tuple[Files, list[str]]:
    """Each edit goes to a file of its own. Returns the files, and the names of those that were edited."""
    while True:
        files, targets = valid_directory(chance), [chance.choice(edit.files) for edit in edits]
        if set(targets) <= files.keys():
            break
    for edit, name in zip(edits, targets, strict=True):
        lines = files.pop(name).splitlines(keepends=True)
        if (changed := edit.change(lines, chance.randrange(len(lines)))) is not None:
            files[name] = b"".join(changed)
    return files, targets


def pick_edits(number: int, chance: random.Random) -> list[Edit]:
    """Every edit in turn, then none; in every other round, with a second edit that concerns other files."""
    rounds, index = divmod(number, len(EDITS) + 1)
    edits = list(EDITS[index : index + 1])
    others = [other for other in EDITS if edits and not set(other.files) & set(edits[0].files)]
    return [*edits, chance.choice(others)] if rounds % 2 and others else edits


def verdicts(files: Files, flags: list[str], utils: Path) -> tuple[bool, bool]:
    """Whether the script, and whether kaldicheck, passes these files."""
    with tempfile.TemporaryDirectory() as recipe:
        os.symlink(utils, Path(recipe, "utils"))
        data = Path(recipe, "data")
        data.mkdir()
        for name, content in files.items():
            (data / name).write_bytes(content)
        command = ["utils/validate_data_dir.sh", *(f"--{flag.replace('_', '-')}" for flag in flags), "data"]
        script = subprocess.run(command, cwd=recipe, capture_output=True, check=False)
        options: dict[str, Any] = dict.fromkeys(flags, True)
        report = check_data(data, quick=True, **options)
    return script.returncode == 0, report.verdict != "failed"


def data_cases(utils: Path, count: int, chance: random.Random) -> Iterator[Case]:
    for number in range(count):
        edits = pick_edits(number, chance)
        files, targets = edited_directory(edits, chance)
        flags = [flag for flag in FLAGS if chance.random() < 0.15]
        script_passes, we_pass = verdicts(files, flags, utils)
        reason = next((edit.name for edit in edits if (edit.laxer if we_pass else edit.stricter)), None)
        yield Case(f"{[edit.name for edit in edits]} in {targets}, flags {flags}", script_passes, we_pass, reason)
