import re
import shutil
import subprocess
import sys
from typing import get_args

import pytest
from support import sh

from kaldicheck.kaldi.programs import has_kaldi_name, is_known_program, names
from kaldicheck.kaldi.table import ACCESSES, Kind, lines, row_of
from kaldicheck.kaldi.traits import Trait

# Their usage text calls a file a specifier or an output an input, or runs words together.
WRONG_USAGE = names(
    "compile-graph fstphicompose fsttablecompose gmm-basis-fmllr-accs gmm-basis-fmllr-accs-gpost gmm-est-basis-fmllr "
    "gmm-est-basis-fmllr-gpost lattice-add-nnlmscore lattice-lmrescore-rnnlm online-server-gmm-decode-faster "
    "online-wav-gmm-decode-faster"
)
# Theirs goes on in the next line, or has prose among its operands.
UNREAD_USAGE = names(
    "build-pfile-from-ali chain-make-num-fst-e2e compute-vad-from-frame-likes copy-transition-model "
    "extract-feature-segments logistic-regression-train nnet3-chain-add-post-to-egs nnet3-get-egs-simple "
    "online2-wav-nnet2-am-compute rnnlm-get-sampling-lm"
)
READS = re.compile(r"rspecifier|rxfilename|[-_]in\d*$|^in\d*\.|^input-")
WRITES = re.compile(r"wspecifier|wxfilename|[-_]out\d*$|^out\d*\.|^output-")


@pytest.fixture(scope="module")
def usages(kaldi):
    """What each installed program prints when asked for help."""
    installed = [name for name in lines() if shutil.which(name) and not name.startswith("cuda-")]
    runs = {name: subprocess.run([name, "--help"], capture_output=True, stdin=subprocess.DEVNULL) for name in installed}
    return {name: (run.stdout + run.stderr).decode(errors="replace") for name, run in runs.items()}


def operands(usage):
    """The words of the first form in a usage text. Alternatives such as (a|b) stay one word."""
    match = re.search(r"(?i)usage: *(?:\n *)?[\w-]+ +((?:.*\\ *\n)*.*(?:\n +[<(\[].*)*)", usage)
    text = re.sub(r"\[ ?opt\w*(?:\.\.\.)? ?\]|\[?--\S+", "", match[1]) if match else ""
    return [word.strip("|") for word in re.findall(r"[\w.|'=/-]*\w", re.sub(r">? ?\| ?<?", "|", text))]


def contradicts(parameter, word):
    reads, writes = bool(READS.search(word)), bool(WRITES.search(word))
    accesses = set(parameter.accesses)
    if "specifier" in word and not accesses & {"seq", "key", "put"}:
        return True
    return reads != writes and not accesses & ({"seq", "key", "in"} if reads else {"put", "out"})


def agrees(form, words):
    if any(parameter.repeated for parameter in form):
        ends = [(form[0], words[0]), (form[-1], words[-1])]
        return not any(contradicts(*pair) for pair in ends if pair[0].accesses != ("value",))
    required = [parameter for parameter in form if not parameter.optional]
    choices = (required, *(form[:count] for count in range(len(required), len(form) + 1)))
    return any(len(choice) == len(words) and not any(map(contradicts, choice, words)) for choice in choices)


def test_every_row_is_well_formed():
    for name in lines():
        row = row_of(name)
        for parameter in [*row.options.values(), *(parameter for form in row.forms for parameter in form)]:
            assert set(parameter.accesses) <= set(ACCESSES) and parameter.kind in get_args(Kind), name
        assert set(row.traits) <= set(get_args(Trait)), name
        assert set(re.findall(r"{(\w*)}", " ".join(row.tallies))) <= {"done", "lost", "total", "tried"}, name
        assert is_known_program(name), name


def test_arguments_agree_with_the_usage_text(usages):
    described = {name: words for name, usage in usages.items() if (words := operands(usage))}
    differing = {
        name: words for name, words in described.items() if not any(agrees(f, words) for f in row_of(name).forms)
    }
    assert len(described) > 450
    assert {name: words for name, words in differing.items() if name not in WRONG_USAGE | UNREAD_USAGE} == {}


def test_options_agree_with_the_usage_text(usages):
    for name, usage in usages.items():
        listed = dict(re.findall(r"(?m)^ *--([\w-]+) *: (.*)", usage.replace("_", "-")))
        tables = {option for option, text in listed.items() if re.search(r"(?i)^[rw]specifier .*\(string", text)}
        assert not listed or tables <= set(row_of(name).options) <= set(listed), name


def test_a_name_like_kaldis_is_only_a_guess():
    assert (has_kaldi_name("gmm-of-mine"), is_known_program("gmm-of-mine")) == (True, False)
    assert not any(map(has_kaldi_name, ["fstrim", "apt-get", "true", "make_mfcc.sh"]))


def test_the_table_stays_off_the_start_of_run(work):
    def loads_table(command):
        return "kaldicheck.kaldi.table" in sh(f"{sys.executable} -X importtime -m kaldicheck run -- {command}").err

    sh("printf '#!/bin/sh\\n' > copy-feats; chmod +x copy-feats")
    assert (loads_table("true"), loads_table("./copy-feats")) == (False, True)
