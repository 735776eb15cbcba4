"""Mistakes that users make, with the real programs: the finding keeps the values, and names the files.

Kaldi's assertions are not here: a release build has none.
"""

import shutil
from pathlib import Path

import pytest
from support import sh

SETUP = r"""
set -e
network() {  # FILE INPUT-DIM [IVECTOR-DIM]
  { echo "input-node name=input dim=$2"; [ -z "${3-}" ] || echo "input-node name=ivector dim=$3"
    echo "component name=a type=AffineComponent input-dim=$(($2 + ${3-0})) output-dim=5"
    echo "component-node name=a component=a input=Append(input${3:+, ReplaceIndex(ivector, t, 0)})"
    echo "output-node name=output input=a"; } > $1.config
  nnet3-init $1.config - | nnet3-am-init exp/0.mdl - $1
}
network n13.mdl 13; network n16.mdl 16; network n40.mdl 40; network iv.mdl 13 30
head -2 data/feats.scp > f.scp; head -2 data/wav.scp > w.scp; awk '{ print $1, $1 }' w.scp > spk2utt
feat-to-len scp:f.scp ark,t:len
awk '{ printf "%s", $1; for (i = 0; i < $2; i++) printf " [ 0 1 ]"; print "" }' len > post
awk '{ print $1, "[ 1 2 ]" }' len > vectors
awk '{ print $1, "["; for (i = 0; i < 30; i++) printf "1 "; print "]" }' len > short.ivectors
nnet3-get-egs --num-pdfs=5 --num-frames=8 scp:f.scp ark:post ark:five.egs
nnet3-get-egs --num-pdfs=9 --num-frames=8 scp:f.scp ark:post ark:nine.egs
printf '0 0 1 1\n0\n' | fstcompile > HCLG.fst
printf '0 1 1 1\n0 1 1 2\n1\n' | fstcompile > homophones.fst
awk 'BEGIN { print "["; for (i = 0; i < 91; i++) printf "1 "; print "]" }' > lda.mat
printf '0 0 9 1\n0\n' | fstcompile > L.fst
gmm-init-mono exp/topo 40 lda.mdl lda.tree
sed 's/<Transition> 1 0.25/<Transition> 4 0.25/' exp/topo > bad.topo
gmm-global-init-from-feats --num-gauss=2 --num-iters=2 scp:f.scp u.dubm; gmm-global-to-fgmm u.dubm u.ubm
ivector-extractor-init --ivector-dim=4 u.ubm u.ie
matrix-sum-rows scp:data/feats.scp ark:- | ivector-normalize-length ark:- ark:v.ark
ivector-compute-plda ark:data/spk2utt ark:v.ark plda
echo 'spk1_00 spk1_01 target' > trials
printf '<eps> 0\na 1\n<s> 2\n</s> 3\n' > words.txt
printf '\\data\\\nngram 1=3\n\n\\1-grams:\n-1 <s>\n-1 </s>\nx a\n\n\\end\\\n' > lm.arpa
sed 's/^x a/-1 a/' lm.arpa > ok.arpa
echo 'use-energy=false' > bad.conf; echo --use-energy=false > mfcc.conf
"""
ONLINE = "online2-wav-nnet3-latgen-faster --mfcc-config=mfcc.conf {} HCLG.fst ark:spk2utt scp:w.scp ark:o"
DECODE = "gmm-latgen-faster {} HCLG.fst '{}' ark:o"
DELTAS = "ark:add-deltas scp:f.scp ark:- |"
DIMENSION = "dimension-mismatch"


@pytest.fixture(scope="module")
def template(corpus_template, tmp_path_factory):
    directory = shutil.copytree(corpus_template, tmp_path_factory.mktemp("messages") / "work")
    result = sh(f"cd {directory}\n{SETUP}")
    assert result.status == 0, result.err[-2000:]
    return directory


@pytest.fixture
def models(template, work):
    shutil.copytree(template, work, dirs_exist_ok=True)


def first_finding(command):
    return sh(f"kaldicheck run --json report.json -- {command}").first


# fmt: off
MISTAKES = [
    (DECODE.format("exp/0.mdl", "scp:f.scp"), DIMENSION, ["exp/0.mdl wants 39", "f.scp has 13", "add-deltas"]),
    (DECODE.format("lda.mdl", DELTAS), DIMENSION, ["lda.mdl wants 40", "39", "final.mat"]),
    ("splice-feats scp:f.scp 'ark:| transform-feats lda.mat ark:- ark:o'", DIMENSION, ["lda.mat", "91", "117"]),
    ("nnet3-compute n40.mdl scp:f.scp ark:o", DIMENSION, ["n40.mdl wants 40", "f.scp has 13", "hires"]),
    ("nnet3-compute 'nnet3-am-copy --raw n16.mdl - |' scp:f.scp ark:o", DIMENSION, ["n16.mdl wants 16", "pitch"]),
    ("nnet3-compute iv.mdl scp:f.scp ark:o", DIMENSION, ["iv.mdl", "30", "none", "--online-ivectors"]),
    ("nnet3-compute --ivectors=ark:vectors iv.mdl scp:f.scp ark:o", DIMENSION, ["30", "vectors have 2"]),
    ("nnet3-compute --ivectors=ark:vectors n13.mdl scp:f.scp ark:o", DIMENSION, ["n13.mdl takes no i-vectors"]),
    ("nnet3-compute --online-ivectors=ark:short.ivectors --online-ivector-period=1 iv.mdl scp:f.scp ark:o",
     "length-mismatch", ["short.ivectors", "--online-ivector-period"]),
    (ONLINE.format("n16.mdl"), DIMENSION, ["n16.mdl wants 16", "mfcc.conf gives 13", "--add-pitch=true"]),
    (ONLINE.format("iv.mdl"), DIMENSION, ["iv.mdl", "none", "--ivector-extraction-config"]),
    ("nnet3-compute-prob n40.mdl 'ark:nnet3-copy-egs ark:five.egs ark:- |'", DIMENSION, ["40", "five.egs have 13"]),
    ("nnet3-compute-prob n13.mdl ark:nine.egs", DIMENSION, ["n13.mdl has 5", "nine.egs has 9"]),
    ("nnet3-compute-prob iv.mdl ark:five.egs", "model-mismatch", ["iv.mdl", "five.egs", "i-vectors"]),
    ("nnet3-get-egs --num-frames=8 scp:f.scp ark:post ark:o", "stage-failed", ["--num-pdfs"]),
    ("bash -c 'sed s/input-dim=13/input-dim=9/ n13.mdl.config | nnet3-init - o'", DIMENSION, ["given 13", "takes 9"]),
    ("bash -c 'sed s/component=a/component=b/ n13.mdl.config | nnet3-init - o'", "malformed-line", ["named 'b'"]),
    ("compute-mfcc-feats --sample-frequency=8000 scp:w.scp ark:o", "bad-audio", ["at 16000 Hz", "-r 8000"]),
    ("compute-kaldi-pitch-feats --sample-frequency=8000 scp:w.scp ark:o", "bad-audio", ["at 16000 Hz", "-r 8000"]),
    ("compute-mfcc-feats --num-ceps=40 scp:w.scp ark:o", "stage-failed", ["40 cepstra", "23 mel bins"]),
    ("compute-mfcc-feats --high-freq=9000 scp:w.scp ark:o", "stage-failed", ["9000", "above 8000"]),
    ("compute-mfcc-feats --config=bad.conf scp:w.scp ark:o", "malformed-line", ["bad.conf", "line 1"]),
    ("copy-matrix scp:f.scp o", "stage-failed", ["ark:FILE"]),
    ("gmm-init-mono bad.topo 39 o o.tree", "bad-lexicon", ["bad.topo"]),
    ("compile-train-graphs exp/tree exp/0.mdl L.fst 'ark:echo u1 1 |' ark:o", "model-mismatch", ["exp/0.mdl", "L.fst"]),
    ("gmm-global-get-post u.ubm scp:f.scp ark:o", "wrong-kind", ["u.ubm"]),
    ("fstdeterminizestar homophones.fst o", "stage-failed", ["L_disambig.fst"]),
    ("arpa2fst lm.arpa o", "malformed-line", ["lm.arpa", "line 7"]),
    ("arpa2fst --disambig-symbol=#0 --read-symbol-table=words.txt ok.arpa o", "key-missing", ["words.txt", "#0"]),
    ("lattice-to-post --acoustic-scale=0 ark:/dev/null ark:o", "stage-failed", ["zero acoustic scale"]),
    (f"ivector-extractor-acc-stats u.ie '{DELTAS}' ark:post o", DIMENSION, ["u.ie", "13", "39"]),
    ("ivector-plda-scoring plda ark:v.ark ark:v.ark trials o", "malformed-line", ["trials", "third column"]),
    ("ivector-compute-plda ark:spk2utt ark:v.ark o", "stage-failed", ["too little data"]),
]
# fmt: on


@pytest.mark.parametrize(("command", "code", "words"), MISTAKES, ids=[command[:60] for command, _, _ in MISTAKES])
def test_a_mistake_is_told_with_its_values_and_files(models, command, code, words):
    finding = first_finding(command)
    told = f"{finding['message']} {finding['advice']}"
    assert (finding["code"], [word for word in words if word not in told]) == (code, []), told


def test_an_unknown_message_is_quoted_with_its_file(work):
    Path("rules.txt").write_text("x")
    finding = first_finding("""perl -e 'die "unusable rules in rules.txt, giving up"'""")
    assert (finding["path"], "unusable rules in" in finding["message"]) == ("rules.txt", True)


def test_a_converter_that_fails_outranks_the_header_that_it_did_not_write(models):
    reverberate = "wav-reverberate --impulse-response='sox gone.wav -t wav - |' - -"
    Path("r.scp").write_text(f"u1 cat {Path('w.scp').read_text().split()[1]} | {reverberate} |\n")
    live = first_finding("run.pl job.log compute-mfcc-feats scp,p:r.scp ark:o")
    later = sh("kaldicheck explain --json report.json job.log").first
    assert [(finding["code"], finding["path"]) for finding in (live, later)] == [("file-missing", "gone.wav")] * 2
