import shlex

import pytest

from kaldicheck.kaldi.command import is_standard_archive, parse_command


def parse(line):
    return parse_command(shlex.split(line))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("nnet3-compute-prob a.raw ark:egs", "in:nnet3 seq:nnet3-egs"),
        ("gmm-sum-accs sum 1.acc 2.acc", "out:stats in:stats in:stats"),
        ("nnet3-copy-egs ark:- ark:1 ark:2", "seq:nnet3-egs put:nnet3-egs put:nnet3-egs"),
        (
            "apply-cmvn --utt2spk=ark:u --config=c scp:c p,scp:f ark:-",
            "key:utt2spk in:config key:cmvn seq:features put:features",
        ),
        ("apply-cmvn global.mat scp:f ark:-", "in:cmvn seq:features put:features"),
        ("compute-cmvn-stats scp:f stats", "seq:features out:cmvn"),
        ("compute-cmvn-stats --spk2utt=ark:s scp:f ark:o", "seq:spk2utt key:features put:cmvn"),
        ("gmm-latgen-faster m HCLG.fst scp:f ark:l", "in:gmm in:graph seq:features put:lattices"),
        ("gmm-latgen-faster m ark:fsts scp:f ark:l", "in:gmm seq:graph key:features put:lattices"),
        ("nnet3-chain-get-egs scp:f ark:s ark:e", "seq:features key:supervision put:chain-egs"),
        ("nnet3-chain-get-egs n.fst scp:f ark:s ark:e", "in:fst seq:features key:supervision put:chain-egs"),
        ("vector-sum ark:a sum", "seq:vector out:vector"),
        ("vector-sum a b sum", "in:vector in:vector out:vector"),
        ("fstcompile --isymbols=w.txt G.txt", "in:symbols in:text"),
        ("my-own-feats model 3 ark:a ark:b ark:c", "in:other value:other seq:other key:other put:other"),
    ],
)
def test_each_word_gets_its_access_and_kind(line, expected):
    assert " ".join(f"{argument.access}:{argument.kind}" for argument in parse(line).arguments) == expected


def test_words_that_fit_no_form_are_guessed():
    assert (parse("copy-feats ark:a ark:b").is_known, parse("copy-feats ark:a ark:b ark:c").is_known) == (True, False)


def test_files():
    command = parse("copy-feats --write_num_frames=ark,t:n t,ark:in.ark ark,scp:a.ark,a.scp")
    assert (command.files_written, command.driving_table.path) == (["n", "a.ark", "a.scp"], "in.ark")
    assert parse("compute-wer ark:ref ark:hyp").files_written == []


def test_streams():
    lines = ["fstarcsort", "fstcompose a b", "fstisstochastic", "copy-feats ark:- ark:o", "ali-to-post ark:a t,ark:-"]
    ends = [(command.reads_standard_input, command.writes_standard_output) for command in map(parse, lines)]
    assert ends == [(True, True), (False, True), (True, False), (True, False), (False, True)]
    assert [parse(f"{name} ark:a ark:-").pipes_matrices for name in ("add-deltas", "ali-to-post")] == [True, False]
    assert [is_standard_archive(word) for word in ("ark,scp:-,a.scp", "ark:a-", "scp:-")] == [True, False, False]
