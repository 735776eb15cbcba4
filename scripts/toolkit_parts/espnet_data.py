# mypy: disable-error-code="import-not-found, import-untyped"
"""Directories that ESPnet's own writers and its collection of statistics make, and its loaders for them."""

import sys
import types
from collections.abc import Callable
from functools import partial
from pathlib import Path

import kaldiio
import numpy as np
from espnet2.bin import aggregate_stats_dirs
from espnet2.fileio.datadir_writer import DatadirWriter
from espnet2.fileio.npy_scp import NpyScpWriter
from espnet2.fileio.sound_scp import SoundScpWriter
from espnet2.samplers.build_batch_sampler import build_batch_sampler
from espnet2.train.dataset import ESPnetDataset
from espnet2.train.iterable_dataset import IterableESPnetDataset

from toolkit_parts.corpus import RATE, TEXTS, WORDS, Layout, signal

_TINY_MODEL = (
    "--encoder transformer --encoder_conf output_size=4 --encoder_conf num_blocks=1 --model_conf ctc_weight=1.0"
)


def _write_common(marks: dict[str, str], texts: tuple[str, ...] = ("text",)) -> None:
    with DatadirWriter("d") as writer:
        for key, text in TEXTS.items():
            writer["utt2spk"][key] = key[:2]
            for name in texts:
                writer[name][key] = text
        for speaker in dict.fromkeys(key[:2] for key in TEXTS):
            writer["spk2utt"][speaker] = " ".join(key for key in TEXTS if key.startswith(speaker))
    for name, value in marks.items():
        Path("d", name).write_text(f"{value}\n")


def _raw(audio_format: str, channels: int = 1, names: tuple[str, ...] = ("wav",)) -> None:
    """With the calls of format_wav_scp.py, which is in no package."""
    _write_common({"feats_type": "raw", "audio_format": audio_format}, ("text",) if len(names) == 1 else ())
    kind = audio_format.removeprefix("multi_").removesuffix(".ark")
    for name in names:
        if audio_format.endswith(".ark"):
            waves = {key: (signal(key, channels), RATE) for key in TEXTS}
            options = {"write_function": "soundfile", "write_kwargs": {"format": kind}}
            kaldiio.save_ark(f"{name}.ark", waves, scp=f"d/{name}.scp", **options)
            continue
        with SoundScpWriter(name, f"d/{name}.scp", format=kind, multi_columns="multi" in audio_format) as writer:
            for key in TEXTS:
                writer[key] = RATE, signal(key, channels)
    Path("d/utt2num_samples").write_text("".join(f"{key} {len(signal(key))}\n" for key in TEXTS))


def _features(feats_type: str, as_npy: bool) -> None:
    _write_common({"feats_type": feats_type, "feats_dim": "20"})
    matrices = {key: signal(key)[: len(signal(key)) // 160 * 20].reshape(-1, 20).astype(np.float32) for key in TEXTS}
    if as_npy:
        with NpyScpWriter("npy", "d/feats.scp") as writer:
            for key, matrix in matrices.items():
                writer[key] = matrix
    else:
        kaldiio.save_ark("feats.ark", matrices, scp="d/feats.scp", compression_method=2)
    Path("d/wav.scp").write_text("".join(f"{key} <DUMMY>\n" for key in TEXTS))
    Path("d/feats_shape").write_text("".join(f"{key} {len(matrix)},20\n" for key, matrix in matrices.items()))


def _statistics() -> None:
    sys.modules["g2p_en"] = types.ModuleType("g2p_en")  # unused here, and it downloads data when it is imported
    from espnet2.bin import asr_train

    _raw("wav")
    Path("tokens").write_text("\n".join(["<blank>", "<unk>", *WORDS, "<sos/eos>\n"]))
    command = f"--collect_stats true --token_list tokens --token_type word --output_dir job {_TINY_MODEL}"
    for part in ("train", "valid"):
        command += f" --{part}_data_path_and_name_and_type d/wav.scp,speech,sound --{part}_shape_file d/wav.scp"
        command += f" --{part}_data_path_and_name_and_type d/text,text,text"
    asr_train.main([*command.split(), "--num_workers", "0", "--log_level", "ERROR"])
    aggregate_stats_dirs.main(["--input_dir", "job", "--output_dir", "stats", "--log_level", "ERROR"])


def _load(**kinds: str) -> None:
    """As the collection of statistics reads the files, and then as training does."""

    def numbers(_key: str, item: dict[str, object]) -> dict[str, object]:
        return {name: np.zeros(1) if isinstance(value, str) else value for name, value in item.items()}

    files = [(f"d/{name.replace('_', '.')}", name, kind) for name, kind in kinds.items()]
    keys = [key for key, _ in IterableESPnetDataset(files, preprocess=numbers, key_file=files[0][0])]
    dataset = ESPnetDataset(files, preprocess=numbers)
    for key in keys:
        dataset[key]


def _make_batches() -> None:
    shapes = ["stats/train/speech_shape", "stats/train/text_shape"]
    list(build_batch_sampler("numel", 2, 50_000, shapes))


def _speech(make: Callable[[], None], kind: str, name: str = "wav_scp") -> Layout:
    return Layout(make, partial(_load, **{name: kind, "text": "text"}), ["d"])


LAYOUTS = {
    "raw wav": _speech(partial(_raw, "wav"), "sound"),
    "raw flac": _speech(partial(_raw, "flac"), "sound"),
    "raw ogg": _speech(partial(_raw, "ogg"), "sound"),
    "wav.ark": _speech(partial(_raw, "wav.ark"), "kaldi_ark"),
    "flac.ark": _speech(partial(_raw, "flac.ark"), "kaldi_ark"),
    "stereo": _speech(partial(_raw, "flac", 2), "sound"),
    "multi_wav": _speech(partial(_raw, "multi_wav", 2), "multi_columns_sound"),
    "fbank_pitch": _speech(partial(_features, "fbank_pitch", False), "kaldi_ark", "feats_scp"),
    "extracted npy": _speech(partial(_features, "extracted", True), "npy", "feats_scp"),
    "enhancement": Layout(
        partial(_raw, "wav", names=("wav", "spk1", "spk2")),
        partial(_load, wav_scp="sound", spk1_scp="sound", spk2_scp="sound"),
        ["d"],
    ),
    "translation": Layout(
        partial(_write_common, {"feats_type": "raw"}, ("text.tc.de", "text.tc.en")),
        partial(_load, text_tc_de="text", text_tc_en="text"),
        ["d"],
    ),
    "statistics": Layout(_statistics, _make_batches, ["stats/train"], "stats/train/[st]*_shape"),
}
