"""The model of a data set: the files of a data directory, with their values parsed."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from kaldicheck import codes
from kaldicheck.datadir.espnet import (
    AUDIO_FILE,
    SHAPE_FILE,
    TEXT_FILE,
    check_shapes_agree,
    read_shapes,
    without_placeholders,
)
from kaldicheck.datadir.faults import Fault, FileFaults, quoted
from kaldicheck.datadir.keyed import KeyedFile, LineFormat, parse_number, read_keyed, read_plain
from kaldicheck.datadir.segments import Segments, read_segments
from kaldicheck.datadir.toolkits import ESPNET, KALDI, Toolkit
from kaldicheck.datadir.values import check_choices, check_locations, check_range
from kaldicheck.errors import CannotCheck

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
    "utt2num_samples": LineFormat("utterance samples", takes_crlf=True),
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
    "utt2num_samples": (0, math.inf),
    "utt2warp": (0.5, 1.5),
    "spk2warp": (0.5, 1.5),
}


def line_format(name: str) -> LineFormat:
    if SHAPE_FILE.fullmatch(name):
        return LineFormat("utterance shape", takes_crlf=True)
    return LAYOUTS["wav.scp" if AUDIO_FILE.fullmatch(name) else "text" if TEXT_FILE.fullmatch(name) else name]


@dataclass(frozen=True)
class Waivers:
    """The flags of validate_data_dir.sh."""

    no_feats: bool = False
    no_text: bool = False
    no_wav: bool = False
    no_spk_sort: bool = False
    non_print: bool = False


@dataclass(frozen=True)
class Depth:
    """How to look behind the text files."""

    run_commands: bool
    timeout: float
    jobs: int | None
    decode_audio: bool = False


@dataclass
class DataDirectory:
    """The files that could be read, by name."""

    path: str
    toolkit: Toolkit = KALDI
    files: dict[str, KeyedFile] = field(default_factory=dict)
    segments: Segments | None = None
    frame_shift: float | None = None
    sample_rate: int | None = None  # where the data states one for all its audio
    unread: frozenset[str] = frozenset()  # files that are there, but that the toolkit does not open

    def path_of(self, name: str) -> str:
        return os.path.join(self.path, name)

    def has(self, name: str) -> bool:
        return name not in self.unread and os.path.lexists(self.path_of(name))

    def own_rules(self, faults: FileFaults) -> FileFaults:
        """Without the faults that the toolkit does not mind."""
        if self.toolkit is KALDI:
            return faults
        if not (self.toolkit.runs_kaldi_scripts and self.has("utt2spk")):
            return faults.without_kaldi_rules(self.toolkit.title, None)
        # A recipe validates what it starts from, but may train on a dump as it is.
        return faults.without_kaldi_rules(self.toolkit.title, "warning" if self.has("feats_type") else "error")

    def read(self, name: str, faults: FileFaults, *, non_print: bool = False) -> KeyedFile | None:
        """Read a file that has a `line_format`, if it is there, and check its values."""
        if not self.has(name):
            return self._read_instead(name, faults)
        faults = self.own_rules(faults)
        usual_keys = next((file.keys for file in self.files.values()), [])
        file = read_keyed(self.path_of(name), line_format(name), faults, non_print=non_print, usual_keys=usual_keys)
        if file is None:
            return None
        self.files[name] = file
        if name in _RANGES:
            check_range(file, *_RANGES[name], faults)
        elif name == "segments":
            self.segments = read_segments(file, self.toolkit, faults)
        elif name.endswith(".scp"):
            if self.toolkit is ESPNET:
                without_placeholders(file)
            check_locations(file, self.toolkit, faults)
        elif SHAPE_FILE.fullmatch(name):
            read_shapes(file, faults)
            # Enhancement may mix numbers of channels, and features are a better witness than a majority.
            if name == "speech_shape" or (name == "feats_shape" and not self.has("feats.scp")):
                check_shapes_agree(file, faults)
        elif name in ("spk2gender", "reco2file_and_channel"):
            check_choices(file, faults)
        return file

    def _read_instead(self, name: str, faults: FileFaults) -> KeyedFile | None:
        """ESPnet keeps lengths in shape files."""
        if self.toolkit is ESPNET and name == "utt2num_frames" and (file := self.read("feats_shape", faults)):
            self.files[name] = file
            return file
        return None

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
