"""Whose table it is decides what is valid in it, and a manifest is nobody's table."""

import gzip

import numpy as np
import pytest
import soundfile

from kaldicheck.commands.ark import check_tables
from kaldicheck.commands.check import check_paths
from kaldicheck.errors import CannotCheck

both_commands = pytest.mark.parametrize("check", [check_tables, check_paths])


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def wav_scp(directory, name, subtype=None):
    soundfile.write(directory / name, 0.1 * np.sin(np.arange(8000)), 16000, subtype=subtype)
    (directory / "wav.scp").write_text(f"u1 {name}\n")
    return "wav.scp"


def faults(report):
    return [(finding.code, finding.key) for finding in report.findings]


@both_commands
@pytest.mark.parametrize("audio", [("a.wav", "PCM_24"), ("a.wav", "FLOAT"), ("a.wav", "ULAW"), ("a.ogg",), ("a.mp3",)])
def test_unconverted_audio_is_an_error_until_another_toolkit_is_named(tmp_path, check, audio):
    scp = wav_scp(tmp_path, *audio)
    assert faults(check(scp)) == [("bad-audio", "u1")]
    assert faults(check(scp, toolkit="wenet")) == []
    (tmp_path / "feats_type").write_text("raw\n")
    assert faults(check(scp)) == []


@both_commands
def test_flac_passes_unless_kaldi_is_named(tmp_path, check):
    scp = wav_scp(tmp_path, "a.flac")
    assert faults(check(scp)) == []
    assert faults(check(scp, toolkit="kaldi")) == [("bad-audio", "u1")]


@both_commands
@pytest.mark.parametrize(("text", "what"), [('{"key": "u1", "wav": "a.wav"}\n', "JSON"), ("s/0.tar\n", "shards")])
def test_a_manifest_behind_a_specifier_is_declined(tmp_path, check, text, what):
    (tmp_path / "data.list").write_text(text)
    with pytest.raises(CannotCheck, match=what):
        check("scp:data.list")


@pytest.mark.parametrize("kind", ["ark", "scp"])
@pytest.mark.parametrize("line", [b'{"key": "u1", "wav": "a.wav"}\n', b'{"key":"u1","wav":"a.wav"}\n'])
def test_a_manifest_from_a_pipe_is_declined(tmp_path, kind, line):
    (tmp_path / "m.gz").write_bytes(gzip.compress(line))
    with pytest.raises(CannotCheck, match="JSON"):
        check_tables(f"{kind}:gunzip -c m.gz |")
