"""The files that ESPnet adds to a data directory."""

import contextlib
import math
import os
import re
from array import array
from collections import Counter
from collections.abc import Collection

from kaldicheck import codes
from kaldicheck.datadir.faults import Fault, FileFaults, quoted
from kaldicheck.datadir.keyed import KeyedFile
from kaldicheck.datadir.text_file import read_regular_file

SHAPE_FILE = re.compile(r"\w+_shape(?:\.(?:bpe|char|word|phn|hugging_face|whisper_\w+))?")
AUDIO_FILE = re.compile(r"(?:spk|noise|dereverb)\d+\.scp")  # the targets of enhancement
# Beside a file `text`, these may be spare ones that nothing trains on.
TRANSLATION_FILE = re.compile(r"text\.(?:(?:tc|lc|lc\.rm|ts|rm)\.[\w.-]+|(?!gz|xz)[a-z]{2})")
TEXT_FILE = re.compile(rf"text_spk\d+|text\.(?:prev|ctc)|{TRANSLATION_FILE.pattern}")

_SHAPE = re.compile(rb"\d{1,15}(?:,\d{1,15})*")
_PLACEHOLDER = b"<DUMMY>"  # in the wav.scp of a recipe that starts from features
_FEATURE_TYPES = (b"fbank", b"fbank_pitch", b"stft", b"extracted")
_KALDI_FEATURE_FILES = frozenset({"feats.scp", "cmvn.scp", "vad.scp", "utt2num_frames", "feats_shape"})


def _read_word(path: str) -> bytes:
    with contextlib.suppress(OSError):
        return read_regular_file(path).strip()
    return b""


def model_input(path: str, names: Collection[str]) -> str | None:
    """The file that a dump's feats_type makes the trainer read. Dumps of text alone say "raw" too."""
    feats_type = _read_word(os.path.join(path, "feats_type"))
    if feats_type in _FEATURE_TYPES:
        return "feats.scp"
    if not feats_type.startswith(b"raw"):
        return None
    has_audio = "audio_format" in names or "utt2num_samples" in names
    return "wav.scp" if "wav.scp" in names or (has_audio and not any(map(TEXT_FILE.fullmatch, names))) else None


def unread_files(path: str, names: Collection[str]) -> frozenset[str]:
    """A dump holds copies of all the files that it was made from, and uses either the audio or the features."""
    source = model_input(path, names)
    if source == "feats.scp":
        return frozenset({"wav.scp", "segments", "reco2dur", "reco2file_and_channel", "utt2num_samples"})
    if source == "wav.scp" and "segments" not in names:
        return _KALDI_FEATURE_FILES | {"reco2dur", "reco2file_and_channel"}
    return _KALDI_FEATURE_FILES if source else frozenset()


def without_placeholders(scp: KeyedFile) -> None:
    if _PLACEHOLDER in scp.values:
        scp.columns[0] = [b"" if value == _PLACEHOLDER else value for value in scp.values]


def read_shapes(file: KeyedFile, faults: FileFaults) -> None:
    """The first number of each shape, its length, becomes the file's column of numbers."""
    malformed = Fault(codes.MALFORMED_LINE, "a shape that is not whole numbers with commas between, such as 318,80")
    lengths = array("d")
    for index, (key, line, shape) in enumerate(file.rows(file.values)):
        if shape and not _SHAPE.fullmatch(shape):
            faults.add(malformed, file.path, key, line, quoted(shape))
            file.values[index] = shape = b""
        lengths.append(int(shape.partition(b",")[0]) if shape else math.nan)
    file.numbers = [lengths]


def check_shapes_agree(file: KeyedFile, faults: FileFaults) -> None:
    """A warning, since a preprocessor may pick one channel of several."""
    dims = Counter(shape.partition(b",")[2] for shape in file.values if shape)
    if len(dims) < 2:
        return
    usual, count = dims.most_common(1)[0]
    what = "a shape that differs from the others after its first number, which --batch_type numel refuses"
    advice = "make all of them with one configuration, and collect the statistics again"
    fault = Fault(codes.DIMENSION_MISMATCH, what, advice, "warning", noun="utterance")
    others = f"{count:,} of {dims.total():,} have " + (f"N,{usual.decode()}" if usual else "one number")
    for key, line, shape in file.rows(file.values):
        if shape and shape.partition(b",")[2] != usual:
            faults.add(fault, file.path, key, line, f"{quoted(shape)}, but {others}")


def check_feature_dim(path: str, shapes: KeyedFile | None, dim: int, faults: FileFaults) -> None:
    """feats_dim becomes the size of the model's input."""
    what = f"a dimension other than the {dim} of the features"
    dim_path, own = os.path.join(path, "feats_dim"), b"%d" % dim
    if (stated := _read_word(dim_path)) and stated != own:
        faults.add(Fault(codes.DIMENSION_MISMATCH, what, f"write {dim} there"), dim_path, line=1, detail=quoted(stated))
    if shapes:
        fault = Fault(codes.DIMENSION_MISMATCH, what, "make it again from the features", noun="utterance")
        for key, line, shape in shapes.rows(shapes.values):
            if b"," in shape and shape.rpartition(b",")[2] != own:
                faults.add(fault, shapes.path, key, line, quoted(shape))
