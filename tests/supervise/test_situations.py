"""In containers, under limits and with privileged helpers, the job does what it does alone."""

import os
import shlex

import pytest
from soak_parts.situations import FOR_ROOT, situation, situation_names
from support import sh

NAMES = [
    *(name for name in situation_names() if name not in FOR_ROOT),
    *(pytest.param(name, marks=pytest.mark.root) for name in FOR_ROOT),
]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", NAMES)
def test_it_is_as_alone(work, kaldi, calls, name, seed):
    def outcome(place, prefix):
        os.mkdir(place)
        result = sh(f"cd {place}; CALLS={calls} RUN='{prefix}' bash -c {shlex.quote(situation(name, seed))}; echo $?")
        assert ("not found" in result.err, "Traceback" in result.err) == (False, False)
        return result.out

    assert outcome("supervised", "kaldicheck run --keep-status") == outcome("alone", "")
