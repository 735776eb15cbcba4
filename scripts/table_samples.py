"""Has Kaldi write a small table of each kind, and says which of its programs reads that kind back."""

import random
import subprocess
import wave
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

KEYS = [f"spk{number // 3}_utt{number}" for number in range(6)]
FRAMES = 24

_TOPOLOGY = """<Topology> <TopologyEntry> <ForPhones> 1 2 3 </ForPhones>
<State> 0 <PdfClass> 0 <Transition> 0 0.5 <Transition> 1 0.5 </State> <State> 1 </State> </TopologyEntry> </Topology>
"""
_PREPARE = """
gmm-init-mono --train-feats=ark:feats topo 4 mdl tree
printf '0 0 1 1\\n0 0 2 2\\n0 0 3 3\\n0\\n' | fstcompile | fstarcsort --sort_type=olabel > L.fst
compile-train-graphs tree mdl L.fst ark:words ark:graphs
align-equal-compiled ark:graphs ark:feats ark:ali
ali-to-post ark:ali ark:post
ali-to-phones --write-lengths mdl ark:ali ark:lengths
gmm-latgen-faster mdl ark:graphs ark:feats ark:lattices
chain-get-supervision --frame-subsampling-factor=1 tree mdl ark:lengths ark:supervisions
gmm-global-init-from-feats --num-gauss=3 --num-iters=2 ark:feats ubm
"""
_CONTEXT = "--left-context=1 --right-context=1"
_CHAIN = f"nnet3-chain-get-egs {_CONTEXT} --frame-subsampling-factor=1 --num-frames={FRAMES} ark:feats"


class Kind(NamedTuple):
    """Shell commands, in which $TABLE is the specifier. A reader writes what it has read to standard output."""

    writer: str
    reader: str
    forms: tuple[str, ...] = ("binary", "text")


KINDS = {
    "matrix": Kind("copy-matrix ark:feats $TABLE", "copy-matrix $TABLE ark:-"),
    "compressed": Kind("copy-feats --compress ark:feats $TABLE", "copy-feats $TABLE ark:-", ("binary",)),
    "htk": Kind(
        "compute-mfcc-feats --output-format=htk scp:wav.scp $TABLE", "copy-feats --htk-in $TABLE ark:-", ("binary",)
    ),
    "vector": Kind("matrix-sum-rows ark:feats $TABLE", "copy-vector $TABLE ark:-"),
    "alignment": Kind("copy-int-vector ark:ali $TABLE", "copy-int-vector $TABLE ark:-"),
    "word ids": Kind("copy-int-vector ark:word_ids $TABLE", "copy-int-vector $TABLE ark:-"),
    "gselect": Kind("gmm-gselect --n=2 ubm ark:feats $TABLE", "copy-gselect --n=2 $TABLE ark:-"),
    "pairs": Kind(
        "ali-to-phones --write-lengths mdl ark:ali $TABLE",
        "chain-get-supervision --frame-subsampling-factor=1 tree mdl $TABLE ark:-",
    ),
    "posterior": Kind("gmm-global-get-post --n=2 ubm ark:feats $TABLE", "copy-post $TABLE ark:-"),
    "gaussian posterior": Kind(
        "gmm-post-to-gpost mdl ark:feats ark:post $TABLE",
        "gmm-est-fmllr-gpost mdl ark:feats $TABLE ark:-",
    ),
    "transcript": Kind("cp text t.ark", "compute-wer --text --mode=all $TABLE ark:text", ("text",)),
    "utt2spk": Kind("cp utt2spk t.ark", "compute-wer --text --mode=all $TABLE ark:utt2spk", ("text",)),
    "compact lattice": Kind("lattice-copy ark:lattices $TABLE", "lattice-copy $TABLE ark:-"),
    "lattice": Kind("lattice-copy --write-compact=false ark:lattices $TABLE", "lattice-copy $TABLE ark:-"),
    "fst": Kind("fstcopy ark:graphs $TABLE", "fstcopy $TABLE ark:-"),
    "wav": Kind("wav-copy scp:wav.scp $TABLE", "wav-copy $TABLE ark:-", ("binary",)),
    "supervision": Kind(
        "chain-get-supervision --frame-subsampling-factor=1 tree mdl ark:lengths $TABLE", f"{_CHAIN} $TABLE ark:-"
    ),
    "nnet2 egs": Kind(
        f"nnet-get-egs {_CONTEXT} --num-frames=12 ark:feats ark:post $TABLE", "nnet-copy-egs $TABLE ark:-"
    ),
    "nnet3 egs": Kind(
        f"nnet3-get-egs {_CONTEXT} --num-pdfs=9 --num-frames={FRAMES} ark:feats ark:post $TABLE",
        "nnet3-copy-egs $TABLE ark:-",
    ),
    "merged egs": Kind(
        f"nnet3-get-egs {_CONTEXT} --num-pdfs=9 --num-frames=8 ark:feats ark:post ark:- |"
        " nnet3-merge-egs --minibatch-size=3 ark:- $TABLE",
        "nnet3-copy-egs $TABLE ark:-",
    ),
    "chain egs": Kind(f"{_CHAIN} ark:supervisions $TABLE", "nnet3-chain-copy-egs $TABLE ark:-"),
    "unconstrained egs": Kind(
        f"{_CHAIN} ark:supervisions $TABLE".replace("--left", "--transition-model=mdl --left"),
        "nnet3-chain-copy-egs $TABLE ark:-",
    ),
    "discriminative egs": Kind(
        f"nnet3-discriminative-get-egs {_CONTEXT} --num-frames={FRAMES} mdl ark:feats ark:lattices ark:ali $TABLE",
        "nnet3-discriminative-copy-egs $TABLE ark:-",
    ),
}


def prepare(directory: Path) -> None:
    """Write what the writers need."""
    chance = random.Random(0)

    def table(name: str, value: Callable[[str], str]) -> None:
        (directory / name).write_text("".join(f"{key} {value(key)}\n" for key in KEYS))

    def row() -> str:
        return " ".join(f"{chance.gauss(0, 3):.3f}" for _ in range(4))

    def recording(key: str) -> str:
        with wave.open(str(directory / f"{key}.wav"), "wb") as file:
            file.setparams((1, 2, 16000, 0, "NONE", ""))
            file.writeframes(chance.randbytes(2000))
        return f"{key}.wav"

    table("feats", lambda _: "[\n" + "\n".join(row() for _ in range(FRAMES)) + " ]")
    table("words", lambda _: " ".join(chance.choices("123", k=3)))
    table("word_ids", lambda _: " ".join(str(chance.randrange(5000)) for _ in range(8)))
    table("text", lambda _: " ".join(chance.choices(["the", "[noise]", "<unk>", "café", "42", "isn't", ";"], k=6)))
    table("utt2spk", lambda key: key[:4])
    table("wav.scp", recording)
    (directory / "topo").write_text(_TOPOLOGY)
    run(_PREPARE, directory)


def write(kind: str, form: str, directory: Path) -> tuple[bytes, bytes]:
    """An archive named t.ark, and its scp, which is empty if there is none."""
    (directory / "t.scp").write_bytes(b"")
    run(f"TABLE=ark,{form[0]},scp:t.ark,t.scp; {KINDS[kind].writer}", directory)
    return (directory / "t.ark").read_bytes(), (directory / "t.scp").read_bytes()


def run(commands: str, directory: Path) -> None:
    done = subprocess.run(["bash", "-ec", commands], cwd=directory, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise RuntimeError(f"Kaldi could not write a sample: {done.stderr[-600:]}")
