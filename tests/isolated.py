"""Fixtures for tests that must see nothing of the host."""

import os
from pathlib import Path

import pytest
from support import as_nobody_function, sh

PRELUDE = """
unset TMPDIR
small /tmp size=8g
# The daemon of this FUSE mount never answers, so whatever touches it hangs as on a dead NFS server.
dead() { mkdir "$1"; exec 9<>/dev/fuse; mount -i -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0 none "$1"; }
# With a source named, mount does not pass the old options again, whose uid= a user namespace would refuse.
resize() { mount -o "remount,size=$2" none "$1" || exit 99; }
until_blocked() { for _ in $(seq 400); do grep -qsE "$2" "/proc/$1/wchan" && return; sleep 0.02; done; exit 98; }
until_exists() { for _ in $(seq 400); do [ -e "$1" ] && return; sleep 0.02; done; exit 98; }
"""


@pytest.fixture
def alone(work):
    """Runs bash with its own /tmp and its own process table, so that nothing else on the host shows or is touched."""

    def run(script):
        Path("script.sh").write_text(PRELUDE + (as_nobody_function() if "as_nobody" in script else "") + script)
        command = (
            "unset PYTEST_CURRENT_TEST; export -f small; unshare -pf --mount-proc --kill-child setsid bash script.sh"
        )
        return sh(command, private_mounts=True)

    return run


@pytest.fixture
def fuse():
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        pytest.skip("a dead mount needs /dev/fuse")
