"""The text files of a data directory: the rules of validate_data_dir.sh, and the values that it does not parse."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from kaldicheck import codes
from kaldicheck.datadir.faults import Fault, FileFaults, quoted
from kaldicheck.datadir.keyed import KeyedFile, LineFormat, check_order, parse_number, read_keyed, read_plain
from kaldicheck.datadir.matching import (
    USABLE,
    check_same_keys,
    check_same_speakers,
    check_speaker_order,
    inverted,
    mirrors,
    report_missing,
)
from kaldicheck.datadir.repairs import KeyRepairs
from kaldicheck.datadir.segments import Segments, read_segments
from kaldicheck.datadir.values import check_choices, check_locations, check_range, check_transcripts
from kaldicheck.findings import CannotCheck
from kaldicheck.kaldi.quoting import shell_path

USUAL_FRAME_SHIFT = 0.01
LAYOUTS = {
    "utt2spk": LineFormat("utterance speaker"),
    "spk2utt": LineFormat("speaker utterance...", takes_crlf=True),
    "text": LineFormat("utterance [word...]"),
    "segments": LineFormat("utterance recording start end [channel]", takes_crlf=True),
    "wav.scp": LineFormat("recording rxfilename...", takes_crlf=True),
    "images.scp": LineFormat("recording rxfilename...", takes_crlf=True),
    "feats.scp": LineFormat("utterance rxfilename...", takes_crlf=True),
    "cmvn.scp": LineFormat("speaker rxfilename...", takes_crlf=True),
    "vad.scp": LineFormat("utterance rxfilename...", takes_crlf=True),
    "utt2dur": LineFormat("utterance seconds", takes_crlf=True),
    "utt2num_frames": LineFormat("utterance frames"),
    "utt2lang": LineFormat("utterance language..."),
    "utt2uniq": LineFormat("utterance original..."),
    "utt2warp": LineFormat("utterance factor"),
    "spk2warp": LineFormat("speaker factor"),
    "spk2gender": LineFormat("speaker gender"),
    "reco2dur": LineFormat("recording seconds", takes_crlf=True),
    "reco2file_and_channel": LineFormat("recording file channel"),
}
_RANGES = {
    "utt2dur": (0, math.inf),
    "reco2dur": (0, math.inf),
    "utt2num_frames": (0, math.inf),
    "utt2warp": (0.5, 1.5),
    "spk2warp": (0.5, 1.5),
}
_OTHER_FILE = re.compile(r"(utt|spk|reco)2[a-z_]+")
_OTHER_KEYS = {"utt": "utterance", "spk": "speaker", "reco": "recording"}


@dataclass(frozen=True)
class Waivers:
    """The flags of validate_data_dir.sh."""

    no_feats: bool
    no_text: bool
    no_wav: bool
    no_spk_sort: bool
    non_print: bool


@dataclass
class DataDirectory:
    """The files that could be read, by name."""

    path: str
    files: dict[str, KeyedFile] = field(default_factory=dict)
    segments: Segments | None = None
    frame_shift: float | None = None

    def path_of(self, name: str) -> str:
        return os.path.join(self.path, name)

    def has(self, name: str) -> bool:
        return os.path.lexists(self.path_of(name))

    def read(self, name: str, faults: FileFaults, *, non_print: bool = False) -> KeyedFile | None:
        """Read one of `LAYOUTS`, if it is there, and check its values."""
        if not self.has(name):
            return None
        usual_keys = next((file.keys for file in self.files.values()), [])
        file = read_keyed(self.path_of(name), LAYOUTS[name], faults, non_print=non_print, usual_keys=usual_keys)
        if file is None:
            return None
        self.files[name] = file
        if name in _RANGES:
            check_range(file, *_RANGES[name], faults)
        elif name == "segments":
            self.segments = read_segments(file, faults)
        elif name.endswith(".scp"):
            check_locations(file, faults)
        elif name in ("spk2gender", "reco2file_and_channel"):
            check_choices(file, faults)
        return file

    def read_frame_shift(self, faults: FileFaults) -> None:
        path = self.path_of("frame_shift")
        if self.has("frame_shift") and (data := read_plain(path, faults, takes_crlf=True)):
            value = data.strip()
            seconds = parse_number(value.replace(b",", b"."))
            if seconds > 0:
                self.frame_shift = seconds
            if not seconds > 0 or b"," in value:
                what = "a decimal comma, where Kaldi needs a point" if seconds > 0 else "not one number of seconds"
                faults.add(
                    Fault(codes.MALFORMED_LINE, what, "write a value such as 0.01"), path, None, 1, quoted(value)
                )

    def numbers(self, name: str) -> Sequence[float]:
        """The values of utt2dur or the like; none if the file was not read."""
        return self.files[name].numbers[0] if name in self.files else []

    def recording_lengths(self) -> dict[bytes, float]:
        """What reco2dur says."""
        if "reco2dur" not in self.files:
            return {}
        return {key: length for key, _, length in self.files["reco2dur"].rows(self.numbers("reco2dur")) if length > 0}


def list_directory(path: str) -> list[str]:
    try:
        return sorted(os.listdir(path))
    except OSError as error:
        raise CannotCheck(f"cannot read the data directory {path}: {error.strerror}") from error


def check_text_files(path: str, waivers: Waivers, faults: FileFaults) -> DataDirectory:
    directory = DataDirectory(path)
    names = list_directory(path)
    audio = "images.scp" if "images.scp" in names else "wav.scp"
    for name, other in (("utt2spk", "spk2utt"), ("spk2utt", "utt2spk")):
        source, target = (shell_path(directory.path_of(file_name)) for file_name in (other, name))
        advice = f"make it: utils/{other}_to_{name}.pl < {source} > {target}"
        _require(directory, name, advice if other in names else None, faults)
    if "segments" in names:
        _require(directory, audio, "segments needs it, with or without --no-wav", faults)

    # Nothing requires these files, so their faults do not fail the directory.
    optional: list[tuple[str, KeyedFile]] = []
    keyed_by: dict[str, list[KeyedFile]] = {"utterance": [], "speaker": [], "recording": []}
    for name, line_format in LAYOUTS.items():
        is_waived = name == "text" and waivers.no_text
        file_faults = faults.lenient() if is_waived else faults
        if not (file := directory.read(name, file_faults, non_print=waivers.non_print)):
            continue
        check_order(file, file_faults)
        if name == "text":
            check_transcripts(file, file_faults)
            file.columns = []  # the largest part of a directory, and not needed again
        if is_waived:
            optional.append(("utterance", file))
        else:
            keyed_by[line_format.keyed_by].append(file)
    for name in names:
        # utt2spk_old is a backup, not a file of its own.
        if (match := _OTHER_FILE.fullmatch(name)) and not name.startswith(tuple(LAYOUTS)):
            noun = _OTHER_KEYS[match[1]]
            if file := read_keyed(directory.path_of(name), LineFormat(f"{noun} value..."), faults.lenient()):
                check_order(file, faults.lenient())
                optional.append((noun, file))
    directory.read_frame_shift(faults)

    _check_speakers(directory, keyed_by["utterance"], waivers, faults)
    repairs = KeyRepairs(path, directory.files)
    if not directory.has("segments"):
        keyed_by["utterance"] += keyed_by["recording"]
        keyed_by["recording"] = keyed_by["utterance"][:1]
    elif directory.segments and audio in directory.files:
        _check_recordings(directory.segments, directory.files[audio], keyed_by["recording"], repairs, faults)
    for noun in ("utterance", "speaker"):
        if files := keyed_by[noun]:
            check_same_keys(files[0], files[1:], noun, repairs, faults)
    for noun, file in optional:
        if keyed_by[noun]:
            check_same_keys(keyed_by[noun][0], [file], noun, repairs, faults.lenient())
    return directory


def check_expected_files(directory: DataDirectory, waivers: Waivers, faults: FileFaults) -> None:
    for name, flag, is_waived in (
        ("text", "--no-text", waivers.no_text),
        ("wav.scp", "--no-wav", waivers.no_wav or directory.has("segments") or directory.has("images.scp")),
        ("feats.scp", "--no-feats", waivers.no_feats),
    ):
        if not is_waived:
            _require(directory, name, f"if that is by design, add {flag}", faults)


def _require(directory: DataDirectory, name: str, advice: str | None, faults: FileFaults) -> None:
    if not directory.has(name):
        faults.add(Fault(codes.FILE_MISSING, "no such file", advice), directory.path_of(name))


def _check_speakers(
    directory: DataDirectory, by_utterance: list[KeyedFile], waivers: Waivers, faults: FileFaults
) -> None:
    utt2spk, spk2utt = directory.files.get("utt2spk"), directory.files.get("spk2utt")
    if utt2spk and not waivers.no_spk_sort:
        check_speaker_order(utt2spk, faults)
    if utt2spk and spk2utt and not mirrors(spk2utt, utt2spk):
        listed = inverted(spk2utt)
        check_same_speakers(utt2spk, listed, faults)
        by_utterance.append(listed)
    if spk2utt and len(spk2utt.keys) == 1:
        what = "only one speaker: Kaldi cannot split the directory into jobs, and normalises all of it as one"
        advice = "if the speakers are unknown, make each utterance its own speaker"
        faults.add(Fault(codes.ONE_SPEAKER, what, advice, "warning"), spk2utt.path)


def _check_recordings(
    segments: Segments, audio: KeyedFile, by_recording: list[KeyedFile], repairs: KeyRepairs, faults: FileFaults
) -> None:
    """Each file keyed by recording needs those that segments uses, and may have more."""
    used = set(segments.recordings) - {b""}
    uses = replace(segments.file, keys=segments.recordings)
    unused = Fault(codes.UNUSED_RECORDING, f"a recording that no segment uses: {USABLE}", None, "note", "recording")
    for file in by_recording:
        present = set(file.keys)
        report_missing(file.path, used - present, [uses], "recording", repairs, faults)
        if not all(segments.recordings):
            continue  # a malformed line may be the one that uses it
        extra = present - used - (set() if file is audio else set(audio.keys))
        for key, line in zip(file.keys, file.lines, strict=True) if extra else ():
            if key in extra:
                faults.add(unused, file.path, key, line)
