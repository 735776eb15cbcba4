"""What is known about programs from their command lines alone."""

import os
import re
from collections.abc import Sequence

SHELLS = frozenset({"sh", "bash", "dash", "ash", "ksh", "zsh"})
LAUNCHERS = frozenset({"run.pl", "queue.pl", "slurm.pl", "pbs.pl", "ssh.pl", "retry.pl"})

_INTERPRETER = re.compile(r"(?:ba|da|a|k|z)?sh|perl[\d.]*|python[\d.]*")
_KALDI_NAME = re.compile(
    r"fst[a-z]+|arpa2fst|cuda-(?:compiled|gpu-available)"
    r"|(?:gmm|fgmm|sgmm2|nnet[23]?|chain|lattice|nbest|ivector|online2?|rnnlm|kws|ali|post|feat|tree|hmm|am|arpa"
    r"|matrix|vector|wav|logistic-regression)-[a-z0-9-]+"
    r"|[a-z0-9-]+-(?:feats|cmvn|post|ali|lda|mllt|tree|transforms?|vad|segments|graphs|fsts|gselect|matrix|vector|wer)"
    r"(?:-[a-z0-9-]+)?|add-deltas(?:-sdc)?|add-self-loops|make-h-transducer|cluster-phones|compile-questions"
    r"|align-(?:equal|text|mapped|compiled)[a-z-]*|latgen-[a-z-]+|analyze-counts|copy-transition-model"
)


def program_name(argv: Sequence[str]) -> str:
    """The base name by which a user knows a process: a script's own name, not its interpreter's."""
    name = os.path.basename(argv[0]) if argv else "?"
    if _INTERPRETER.fullmatch(name):
        for word in argv[1:]:
            if re.fullmatch(r"-[a-z]*c|-|-s" if name in SHELLS else r"-[a-zA-Z]*[ceE]|-", word):
                break
            if not word.startswith(("-", "+")) and word != "pipefail":
                return os.path.basename(word)
    return name


def has_kaldi_name(program: str) -> bool:
    """Whether this is named like a Kaldi or OpenFst binary."""
    return program not in ("fstrim", "fstab") and bool(_KALDI_NAME.fullmatch(program))
