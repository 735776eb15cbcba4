"""What is known about programs from their command lines alone."""

import functools
import os
import re
from collections.abc import Sequence


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


SHELLS = frozenset({"sh", "bash", "dash", "ash", "ksh", "zsh"})
SUBMITTERS = frozenset({"queue.pl", "slurm.pl", "pbs.pl", "ssh.pl"})  # their jobs run elsewhere
LAUNCHERS = SUBMITTERS | {"run.pl", "retry.pl"}

_INTERPRETER = re.compile(r"(?:ba|da|a|k|z)?sh|perl[\d.]*|python[\d.]*")
_NO_SHELL_SCRIPT, _NO_SCRIPT = re.compile(r"-[a-z]*c|-|-s"), re.compile(r"-[a-zA-Z]*[ceE]|-")
_KALDI_FAMILIES = names(
    "ali am arpa chain fgmm fmpe feat fsts gmm hmm ivector kws latgen lattice matrix nbest nnet nnet1 nnet2 nnet3 "
    "online online2 post rbm rnnlm sgmm2 tree vector wav"
)
_KALDI_OBJECTS = names(
    "ali alignments atwv cmvn deltas eer feats gop graph graphs gselect lda matrices matrix mllt nbest nnet pca "
    "phones pitch post prons questions segments transducer transform transforms transition transitions tree vad "
    "vads vec vector vectors wav wer"
)
_KALDI_OTHERS = names(
    "add-self-loops agglomerative-cluster align-compiled-mapped align-equal align-equal-compiled align-mapped "
    "align-text analyze-counts arpa2fst compress-uncompress-speex cuda-compiled cuda-gpu-available decode-faster "
    "decode-faster-mapped generate-proxy-keywords logistic-regression-copy logistic-regression-eval "
    "logistic-regression-train make-grammar-fst print-proxy-keywords select-voiced-frames"
)


def program_name(argv: Sequence[str]) -> str:
    """The base name by which a user knows a process: a script's own name, not its interpreter's."""
    name = argv[0].rpartition("/")[2] if argv else "?"
    if _INTERPRETER.fullmatch(name):
        for word in argv[1:]:
            if (_NO_SHELL_SCRIPT if name in SHELLS else _NO_SCRIPT).fullmatch(word):
                break
            if not word.startswith(("-", "+")) and word != "pipefail":
                return os.path.basename(word)
    return name


@functools.lru_cache(maxsize=1024)
def has_kaldi_name(program: str) -> bool:
    """Whether this is named like a Kaldi or OpenFst binary."""
    if "." in program or "_" in program:
        return False
    first, *rest = program.split("-")
    if not rest and program.startswith("fst"):
        return program not in ("fst", "fstrim", "fstab")
    return program in _KALDI_OTHERS or (
        bool(rest) and (first in _KALDI_FAMILIES or not _KALDI_OBJECTS.isdisjoint(rest))
    )


def is_kaldi_command(argv: Sequence[str], program: str | None = None) -> bool:
    """A Kaldi binary, or a program of the user's that is named like one and takes tables."""
    program = program or program_name(argv)
    if has_kaldi_name(program):
        return True
    named_alike = "-" in program and not program.endswith((".sh", ".pl"))
    return named_alike and any(word.startswith(("ark:", "ark,", "scp:", "scp,")) for word in argv)


def is_shell(argv: Sequence[str]) -> bool:
    """A shell, with or without a script."""
    return bool(argv) and os.path.basename(argv[0]) in SHELLS


def shell_text(argv: Sequence[str]) -> str | None:
    """The TEXT of `sh -c TEXT`."""
    return argv[2] if len(argv) > 2 and argv[1] == "-c" and is_shell(argv) else None


def is_housekeeping(program: str) -> bool:
    """Whether scripts run this after a failure, to tidy up or to tell."""
    return program in (
        "rm",
        "rmdir",
        "date",
        "tail",
        "cat",
        "echo",
        "touch",
        "sleep",
        "grep",
        "wc",
        "hostname",
        "basename",
    )
