"""Frames from the length of the audio. The figures of the Python toolkits are what their own code gave."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import sh

from kaldicheck import CannotCheck, check_ctc

pytestmark = pytest.mark.usefixtures("work")


def audio(name, samples, rate=16000):
    soundfile.write(name, np.random.default_rng(0).uniform(-0.1, 0.1, samples), rate)


def directory(**files):
    os.makedirs("d", exist_ok=True)
    for name, text in files.items():
        Path("d", name.replace("_scp", ".scp")).write_text(f"{text}\n")


def frames(path="d", write=lambda text: directory(text=f"u {text}"), **options):
    """The most labels that pass, checked on both sides of that edge."""
    Path("tokens").write_text('["a", "b"]')

    def faults(labels):
        write(("ab" * labels)[:labels])
        return [f for f in check_ctc(path, tokens="tokens", **options).findings if f.code == "too-few-frames"]

    count = int(faults(5000)[0].evidence[0].split(" give ")[1].split()[0])
    assert (bool(faults(count)), bool(faults(count + 1))) == (False, True)
    return count


@pytest.mark.parametrize(
    ("front_end", "rate", "samples", "expected"),
    [  # the fewest samples that give so many frames, after resampling to 16 kHz
        ("espnet", 16000, 7936, 63),  # ESPnet 202511
        ("espnet", 44100, 21871, 63),
        ("wenet", 16000, 7920, 48),  # torchaudio 2.11
        ("wenet", 44100, 21827, 48),
        ("lhotse", 16000, 7920, 50),  # lhotse 1.33
        ("lhotse", 44100, 21829, 50),
        ("nemo", 16000, 7840, 49),  # NeMo 3.0
        ("nemo", 44100, 22048, 50),
        ("funasr", 16000, 7920, 48),  # FunASR 1.4
        ("funasr", 44100, 21827, 48),
    ],
)
def test_each_front_end_to_the_sample(front_end, rate, samples, expected):
    directory(wav_scp="u u.flac")
    for lost in (0, 1):
        audio("u.flac", samples - lost, rate)
        assert frames(toolkit="wenet", front_end=front_end, sample_rate=16000) == expected - lost


@pytest.mark.parametrize(
    ("rate", "kaldi_options", "options"),
    [
        (16000, "", {}),
        (22050, "--sample-frequency=22050", {}),
        (44100, "--allow-downsample", {"sample_rate": 16000}),
        (16000, "--snip-edges=false", {"front_end": "kaldi-no-snip"}),
        (
            8000,
            "--sample-frequency=8000 --frame-length=20 --frame-shift=7.5",
            {"frame_length": 0.02, "frame_shift": 0.0075},
        ),
    ],
)
def test_segments_give_what_kaldi_makes(kaldi, rate, kaldi_options, options):
    audio("r.wav", 2 * rate, rate)
    chance = np.random.default_rng(0)
    times = [(start, start + chance.uniform(0.2, 0.9)) for start in chance.uniform(0, 1.5, 600)]
    directory(wav_scp="r r.wav", segments="\n".join(f"u{n:03} r {a:.5f} {b:.5f}" for n, (a, b) in enumerate(times)))
    made = sh(
        f"extract-segments scp:d/wav.scp d/segments ark:- | compute-mfcc-feats {kaldi_options} ark:- ark:-"
        " | feat-to-len ark:- ark,t:-"
    )
    lengths = [line.split() for line in made.out.splitlines()]
    Path("tokens").write_text('["a", "b"]')
    for more, rejected in ((0, 0), (1, 600)):
        directory(text="\n".join(f"{key} {('ab' * 99)[: int(count) + more]}" for key, count in lengths))
        report = check_ctc("d", tokens="tokens", **options)
        assert (report.facts["utterances"], report.facts["rejected"]) == (600, rejected)


@pytest.mark.parametrize(
    ("files", "options", "expected"),
    [
        ({"utt2num_samples": "u 16000"}, {}, 98),
        ({"utt2num_samples": "u 16000", "feats_type": "raw"}, {}, 126),
        ({"utt2num_samples": "u 16000", "feats_type": "raw", "utt2num_frames": "u 98", "wav_scp": "u no.wav"}, {}, 126),
        ({"utt2num_samples": "u 16000"}, {"toolkit": "espnet", "hop_length": 160}, 101),
        ({"utt2num_samples": "u 8000"}, {"toolkit": "espnet", "sample_rate": 8000, "frame_shift": 0.01}, 101),
        ({"utt2num_samples": "u 16000"}, {"subsampling": "wav2vec2"}, 49),
        ({"utt2num_samples": "u 16000"}, {"front_end": "funasr", "subsampling": "lfr"}, 17),
        ({"speech_shape": "u 16000"}, {"toolkit": "espnet"}, 126),
        ({"speech_shape": "u 16000,2"}, {"toolkit": "espnet"}, 126),
        ({"speech_shape": "u 77,80"}, {"toolkit": "espnet"}, 77),
        ({"feats_shape": "u 77,80"}, {}, 77),
        ({"feats_scp": "u u.npy"}, {"toolkit": "espnet"}, 55),
    ],
)
def test_each_source_of_lengths(files, options, expected):
    np.save("u.npy", np.ones((55, 3)))
    directory(**files)
    assert frames(**options) == expected


@pytest.mark.parametrize(
    ("duration", "most"), [("1.0", 108), ("1.00", 99), ("1.01", 100), ("1.004", 98), ("1.005", 99), ("1.00494", 98)]
)
def test_a_rounded_duration_counts_as_the_longest_that_it_may_stand_for(duration, most):
    directory(utt2dur=f"u {duration}")
    assert frames() == most


@pytest.mark.parametrize(("samples", "expected"), [(15500, 95), (16700, 102)])
def test_the_audio_settles_a_rounded_duration(samples, expected):
    audio("u.wav", samples)
    directory(utt2dur="u 1.0", wav_scp="u u.wav")
    assert frames() == expected


def test_a_fixed_length_is_not_missed_by_rounding():
    directory(utt2dur="u 1.0", text="u a")
    Path("tokens").write_text('["a", "b"]')
    verdicts = [check_ctc("d", tokens="tokens", fixed_length=length).verdict for length in (50, 98, 200)]
    assert verdicts == ["failed", "ok", "warning"]


SOURCES = [{"type": "file", "channels": [0], "source": "u.flac"}]
RECORDING = {"id": "u", "sources": SOURCES, "sampling_rate": 16000, "num_samples": 16000, "duration": 1.0}


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        (lambda text: {"key": "u", "wav": "u.flac", "txt": text}, 98),
        (lambda text: {"key": "u", "wav": "u.flac", "txt": text, "start": 0.2, "end": 0.7}, 48),
        (lambda text: {"audio_filepath": "u.flac", "duration": 1.0, "text": text}, 100),
        (lambda text: {"audio_filepath": "u.flac", "offset": 0.1, "duration": 0.5, "text": text}, 50),
        (lambda text: {"key": "u", "source": "u.flac", "source_len": 100, "target": text, "target_len": 1}, 98),
        (
            lambda text: {
                "id": "u",
                "start": 0,
                "duration": 0.5,
                "channel": 0,
                "recording": RECORDING,
                "type": "MonoCut",
                "supervisions": [
                    {"id": "u", "recording_id": "u", "start": 0, "duration": 0.5, "channel": 0, "text": text}
                ],
            },
            50,
        ),
    ],
)
def test_manifests(entry, expected):
    audio("u.flac", 16000)
    assert frames("m.jsonl", lambda text: Path("m.jsonl").write_text(json.dumps(entry(text)) + "\n")) == expected


def test_flac_under_kaldis_rules_points_to_the_option():
    audio("u.flac", 16000)
    directory(wav_scp="u u.flac")
    with pytest.raises(CannotCheck, match="--for"):
        frames()
