import importlib.util
import itertools
import json
import os
import string
from pathlib import Path

import pytest
import sentencepiece
from support import sh

from kaldicheck import CannotCheck, check_ctc, check_ctc_batch

LETTERS = list(string.ascii_lowercase)
TOKEN_LISTS = {
    "lines": "\n".join(["<blank>", "<unk>", "<space>", *LETTERS, "<sos/eos>"]) + "\n",
    "symbol-id": "".join(f"{token} {n}\n" for n, token in enumerate(["<blank>", "<unk>", "▁", *LETTERS, "#0"])),
    "json-list": json.dumps([" ", *LETTERS]),
    "json-vocab": json.dumps({token: n for n, token in enumerate(["<pad>", "<unk>", "|", *LETTERS])}),
}

pytestmark = pytest.mark.usefixtures("work")


def check(utterances, tokens=TOKEN_LISTS["json-list"], **options):
    Path("d").mkdir(exist_ok=True)
    Path("d/text").write_text("".join(f"u{n} {text}\n" for n, (text, _) in enumerate(utterances)))
    Path("d/utt2num_frames").write_text("".join(f"u{n} {frames}\n" for n, (_, frames) in enumerate(utterances)))
    Path("tokens").write_bytes(tokens if isinstance(tokens, bytes) else tokens.encode())
    return check_ctc("d", tokens="tokens", **options)


def found(report):
    return [(finding.code, finding.severity, *finding.keys) for finding in report.findings]


@pytest.mark.parametrize(
    "save",
    [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"), lambda text: text.encode("utf-16")],
)
@pytest.mark.parametrize("form", TOKEN_LISTS)
def test_repeats_count_in_every_token_format(form, save):
    report = check([("all good", 10), ("all good", 9)], save(TOKEN_LISTS[form]))
    assert (found(report), report.facts["token_format"], report.facts["unit"]) == (
        [("too-few-frames", "error", "u1")],
        form,
        "char",
    )
    assert "8 labels + 2 repeats need 10 steps" in report.findings[0].evidence[0]


def test_a_lexicon_spells_words():
    report = check([("to two", 4), ("to two", 3)], "to T UW\ntwo T UW\n")
    assert (found(report), report.facts["token_format"]) == ([("too-few-frames", "error", "u1")], "lexicon")


def test_a_sentencepiece_model_gives_exact_counts():
    text = "the cat sat on the mat"
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([text] * 9), model_prefix="m", vocab_size=15, minloglevel=2
    )
    ids = sentencepiece.SentencePieceProcessor(model_file="m.model").encode(text)
    needed = len(ids) + sum(a == b for a, b in itertools.pairwise(ids))
    assert check([(text, needed), (text, needed - 1)], Path("m.model").read_bytes()).bad_keys == ["u1"]


@pytest.mark.parametrize(("backend", "severity"), [("tensorflow", "error"), ("pytorch", "warning")])
def test_no_labels(backend, severity):
    report = check([("a", 9), ("", 9), ("123", 9)], backend=backend)
    assert found(report) == [("labels-empty", severity, "u1", "u2"), ("unknown-token", "warning", "u2")]
    assert report.facts["unknown_symbols"] == {"1": 1, "2": 1, "3": 1}


@pytest.mark.parametrize(
    ("subsampling", "least"),
    [
        (4, 9),
        ("conv2d", 15),
        ("conv2d2", 11),
        ("wenet-conv2d2", 7),
        ("conv2d6", 23),
        ("conv2d8", 31),
        ("zipformer", 17),
        ("kur", 15),
        ("nnet3", 7),
    ],
)
def test_front_ends(subsampling, least):
    assert check([("abc", least), ("abc", least - 1)], subsampling=subsampling).bad_keys == ["u1"]


def test_warp_ctc_takes_639_labels():
    report = check([("ab" * 319 + "a", 999), ("ab" * 320, 999)], backend="warp-ctc")
    assert found(report) == [("labels-too-long", "error", "u1")]


@pytest.mark.parametrize(
    ("count", "size", "devices", "verdict"),
    [(8, 4, 1, "ok"), (9, 4, 1, "warning"), (8, 1, 1, "failed"), (8, 4, 4, "failed")],
)
def test_batches_of_one(count, size, devices, verdict):
    assert check([("a", 9)] * count, backend="keras", batch_size=size, devices=devices).verdict == verdict


def test_declared_sizes():
    report = check([("abc", 30), ("abcd", 30), ("a", 31)], max_labels=3, fixed_length=30)
    assert found(report) == [("labels-too-long", "error", "u1"), ("length-mismatch", "error", "u2")]


def test_frames_come_from_features_or_durations(corpus):
    Path("tokens").write_text(TOKEN_LISTS["lines"])
    sh(f"sed -i '1s/ .*/ {'ab' * 100}/' data/text")
    for gone, source in (("", "utt2num_frames"), ("utt2num_frames", "feats.scp"), ("feats.scp", "the audio")):
        result = sh(f"rm -f data/{gone or 'x'}; kaldicheck ctc data --tokens tokens --subsampling 2 --json report.json")
        assert (result.status, result.first["keys"], f"Frames: from {source}" in result.out) == (1, ["spk1_00"], True)


@pytest.mark.parametrize("tokens", ["a\nb\na\n", '["a", ', "a 1\nb 2\nc x\n", b"\x00\x01\x02\x03"])
def test_a_bad_token_list_is_named(tokens):
    with pytest.raises(CannotCheck, match="the token list tokens "):
        check([("a", 9)], tokens)


def test_a_trainers_batch():
    batch = [("fine", [1, 2], 2), ("short", [1, 1], 2), ("blank", [0], 5), ("beyond", [9], 5)]
    assert check_ctc_batch(batch, num_classes=9).bad_keys == ["beyond", "blank", "short"]


@pytest.mark.skipif(not importlib.util.find_spec("torch") and not os.environ.get("CI"), reason="needs PyTorch")
def test_the_rule_is_pytorchs():
    import torch

    cases = [
        (labels, frames)
        for size in range(1, 6)
        for labels in itertools.product((1, 2, 3), repeat=size)
        for frames in range(1, 11)
    ]
    targets = torch.tensor([[*labels, *[1] * (5 - len(labels))] for labels, _ in cases])
    frames, sizes = torch.tensor([case[1] for case in cases]), torch.tensor([len(case[0]) for case in cases])
    losses = torch.nn.functional.ctc_loss(
        torch.zeros(10, len(cases), 4).log_softmax(2), targets, frames, sizes, reduction="none"
    )
    report = check_ctc_batch((row, targets[row, : sizes[row]], frames[row]) for row in range(len(cases)))
    assert sorted(map(int, report.bad_keys)) == torch.isinf(losses).nonzero().flatten().tolist() != []
