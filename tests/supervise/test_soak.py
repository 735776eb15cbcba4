import shlex
import sys

import pytest
from support import ROOT, as_nobody_function, sh

SOAK = shlex.join([sys.executable, str(ROOT / "scripts/soak.py"), "--trees", "8"])


@pytest.mark.parametrize("supervisor", ["trace", "wrappers"])
def test_random_process_trees_behave_as_they_do_alone(work, supervisor):
    assert sh(f"{SOAK} --supervisor {supervisor}", timeout=300).out == "8 trees, 0 differences\n"


def test_also_for_an_ordinary_user(nobody):
    result = sh(f"{as_nobody_function()}cd /; as_nobody {SOAK} --seed 100", private_mounts=True, timeout=300)
    assert result.out == "8 trees, 0 differences\n"


def test_a_set_uid_program_is_let_go_with_a_note(nobody):
    result = sh(f"{as_nobody_function()}cd /; as_nobody kaldicheck run sh -c 'mount -V'", private_mounts=True)
    assert (result.status, "mount and what it starts run unsupervised" in result.err) == (0, True)
