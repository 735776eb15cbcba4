from pathlib import Path

import kaldiio
import numpy as np
import pytest
import soundfile
from support import sh

from kaldicheck import CannotCheck, check_data, check_paths

KEYS = ["a-1", "a-2", "b-1", "b-2"]
SAMPLES = 8000
TONE = np.sin(np.arange(SAMPLES) / 9) / 2


def write(name, values):
    Path("d", name).write_text("".join(f"{key} {values.format(key)}\n" for key in KEYS))


def found(*paths, **options):
    findings = check_data(*paths or ["d"], **options).findings
    return [(f.code, f.severity, Path(f.path).name, f.key) for f in findings]


@pytest.fixture(autouse=True)
def directory(work):
    Path("d").mkdir()
    for key in KEYS:
        soundfile.write(f"{key}.flac", TONE, 16000)
    write("wav.scp", "{}.flac")
    write("text", "red green")


@pytest.fixture
def dump():
    write("utt2spk", "{0[0]}")
    write("utt2num_samples", str(SAMPLES))
    sh("printf 'a a-1 a-2\nb b-1 b-2\n' > d/spk2utt; echo raw > d/feats_type; echo flac > d/audio_format")


def in_archive(**options):
    kaldiio.save_ark("w.ark", dict.fromkeys(KEYS, (16000, (TONE * 9999).astype("i2"))), scp="d/wav.scp", **options)


def extracted():
    kaldiio.save_ark("f.ark", dict.fromkeys(KEYS, np.ones((48, 80), "f")), scp="d/feats.scp")
    write("wav.scp", "<DUMMY>")
    write("feats_shape", "48,80")
    sh("echo extracted > d/feats_type; echo 80 > d/feats_dim; rm d/utt2num_samples")


def as_npy():
    extracted()
    np.save("f.npy", np.ones((48, 80), "f"))
    write("feats.scp", "f.npy")


def enhancement():
    sh("cp d/wav.scp d/spk1.scp; cp d/wav.scp d/spk2.scp; cp d/text d/text_spk1; mv d/text d/text_spk2")


def statistics():
    sh("rm d/*")
    write("speech_shape", "8000")
    write("text_shape.bpe", "2,30")


LAYOUTS = {
    "flac": lambda: None,
    "wav.ark": in_archive,
    "flac.ark": lambda: in_archive(write_function="soundfile", write_kwargs={"format": "flac"}),
    "a file for each channel": lambda: write("wav.scp", "{0}.flac {0}.flac"),
    "raw_copy": lambda: (write("utt2dur", "0.49"), write("utt2num_samples", "7840")),
    "filtered after counting": lambda: sh("echo 'c-1 16' >> d/utt2num_samples"),
    "old features beside the audio": lambda: write("feats.scp", "gone.ark:9"),
    "segments": lambda: (write("segments", "{} 0.1 0.12"), sh("rm d/utt2num_samples")),
    "extracted": extracted,
    "npy": as_npy,
    "enhancement": enhancement,
    "translation": lambda: sh("cd d; cp text text.tc.de; mv text text.tc.en; rm wav.scp audio_format utt2*  spk2utt"),
    "statistics": statistics,
}


@pytest.mark.usefixtures("dump")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_of_espnet_is_valid(layout):
    LAYOUTS[layout]()
    assert found() == []
    assert check_paths("d").findings == []


@pytest.mark.usefixtures("dump")
@pytest.mark.parametrize(
    ("layout", "edit", "expected"),
    [
        ("flac", "sed -i 2d d/text", ("key-missing", "error", "text", "a-2")),
        ("flac", "sed -i '1{h;d};2G' d/text", ("unsorted", "error", "text", "a-1")),
        ("flac", "sed -i '2s/8000/8001/' d/utt2num_samples", ("length-mismatch", "error", "utt2num_samples", "a-2")),
        ("flac", "rm d/wav.scp", ("file-missing", "error", "wav.scp", None)),
        ("flac", "rm d/text", ("file-missing", "note", "text", None)),
        ("flac", r"sed -i 's/$/\r/' d/text", ("malformed-line", "warning", "text", None)),
        ("flac", r"sed -i '2s/$/\xe9/' d/text", ("malformed-line", "error", "text", "a-2")),
        ("flac.ark", "truncate -s -99 w.ark", ("bad-audio", "error", "wav.scp", "b-2")),
        ("extracted", "echo 83 > d/feats_dim", ("dimension-mismatch", "error", "feats_dim", None)),
        ("extracted", "sed -i 2s/48/47/ d/feats_shape", ("length-mismatch", "error", "feats_shape", "a-2")),
        ("enhancement", "sed -i 2d d/spk2.scp", ("key-missing", "error", "spk2.scp", "a-2")),
        (
            "enhancement",
            "sox a-2.flac x.wav trim 0.1; sed -i '2s/ .*/ x.wav/' d/spk2.scp",
            ("length-mismatch", "error", "spk2.scp", "a-2"),
        ),
        ("statistics", "sed -i 2d d/text_shape.bpe", ("key-missing", "error", "text_shape.bpe", "a-2")),
        ("statistics", "sed -i '2s/$/.5/' d/speech_shape", ("malformed-line", "error", "speech_shape", "a-2")),
    ],
)
def test_each_fault_of_a_dump_is_one_finding(layout, edit, expected):
    LAYOUTS[layout]()
    sh(edit)
    assert found() == [expected]


def test_what_only_kaldi_minds_points_to_the_option():
    sh(r"sort -r -o d/wav.scp d/wav.scp; sed -i '1s/$/ <s>/; s/$/\r/' d/text")
    findings = check_data("d").findings
    assert {finding.code for finding in findings} >= {"unsorted", "file-missing", "reserved-word", "bad-audio"}
    assert all("--for" in finding.message + (finding.advice or "") for finding in findings)
    assert not any("--for" in finding.message for finding in check_data("d", toolkit="kaldi").findings)
    assert found(toolkit="wenet") == found(toolkit="lhotse") == check_paths("d", toolkit="wenet").findings == []


@pytest.mark.parametrize(
    ("toolkit", "edit", "expected"),
    [
        ("wenet", "sed -i 2d d/wav.scp", ("key-missing", "error", "wav.scp", "a-2")),
        ("wenet", "sed -i 2d d/text", ("key-missing", "warning", "text", "a-2")),
        ("lhotse", "sed -i 2d d/text", ("key-missing", "error", "text", "a-2")),
        ("wenet", "sed -i '2s/ .*/ flac -dc a-2.flac |/' d/wav.scp", ("malformed-line", "error", "wav.scp", "a-2")),
        ("lhotse", "sed -i '2s/ .*/ flac -dc a-2.flac |/' d/wav.scp", ("unchecked", "note", "wav.scp", None)),
        ("wenet", "sed -i 2p d/text", ("key-duplicate", "error", "text", "a-2")),
    ],
)
def test_the_rules_of_wenet_and_lhotse(toolkit, edit, expected):
    sh(edit)
    assert found(toolkit=toolkit) == [expected]


@pytest.mark.parametrize(
    ("toolkit", "end", "severities"),
    [("lhotse", 0.51, ["error"]), ("espnet", 0.6, ["note"]), ("espnet", 2, ["error"]), ("wenet", -1, ["error"])],
)
def test_the_end_of_a_segment(toolkit, end, severities):
    write("segments", f"{{}} 0.1 {end}")
    assert [severity for _, severity, _, _ in found(toolkit=toolkit)] == severities


@pytest.mark.usefixtures("dump")
def test_the_option_overrides_the_marks():
    assert found(toolkit="kaldi", no_feats=True) == [("bad-audio", "error", "wav.scp", "a-1")]
    with pytest.raises(CannotCheck, match="espnet"):
        check_data("d", toolkit="k2")


def test_a_directory_with_nothing_in_it_is_not_valid():
    assert sh("mkdir e; kaldicheck data --for espnet e").status == 1


@pytest.mark.usefixtures("dump")
@pytest.mark.parametrize("edit", ["sed -i 2,3d", "sed -i s/-/_/", "truncate -s 0"])
def test_utt2spk_alone_is_blamed_when_the_others_agree(edit):
    sh(f"{edit} d/utt2spk")
    (finding,) = check_data("d").findings
    assert (finding.path, "spk2utt_to_utt2spk.pl < d/spk2utt > d/utt2spk" in finding.advice) == ("d/utt2spk", True)


@pytest.mark.usefixtures("dump")
def test_check_gives_a_fault_once_and_keeps_two_of_one_code_and_file():
    sh(r"sed -i 's/$/\r/; 1s/^/\n/' d/text")
    assert [finding.code for finding in check_paths("d", "./d").findings] == ["malformed-line"] * 2
