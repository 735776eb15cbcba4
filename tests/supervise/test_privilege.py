"""However a privileged helper is started, it gets its privilege."""

import shlex
from pathlib import Path

import pytest
from soak_parts.situations import ORDINARY
from support import sh

# Each exits with the low byte of its effective user's id.
NATIVE = "echo 'int geteuid(); int main() { return geteuid(); }' | cc -xc - -o helper"
I386 = r"""printf '.globl _start\n_start: mov $201, %%eax; int $128; mov %%eax, %%ebx; mov $1, %%eax; int $128\n' |
    cc -m32 -nostdlib -static -x assembler - -o helper"""
BY_DESCRIPTOR = """#define _GNU_SOURCE
#include <fcntl.h>
#include <unistd.h>
int main(int count, char **words) { return fexecve(open("helper", O_PATH | O_CLOEXEC), words, environ); }"""

pytestmark = [pytest.mark.root, pytest.mark.usefixtures("work")]


@pytest.mark.parametrize("mode", [4755, 4711])
@pytest.mark.parametrize("start", ["./helper", "./helper ./helper", "./script a", "./by-descriptor"])
@pytest.mark.parametrize("build", [NATIVE, I386], ids=["x86-64", "i386"])
def test_a_set_uid_helper(build, start, mode):
    Path("script").write_text(f"#!{Path.cwd()}/helper\n")
    sh(f"""{build}; chown 65533 helper; chmod {mode} helper; chmod +x script
        echo {shlex.quote(BY_DESCRIPTOR)} | cc -xc - -o by-descriptor""")
    if build == I386 and sh("./helper").status != 65533 % 256:
        pytest.skip("this kernel runs no 32-bit programs")
    assert sh(f"{ORDINARY} kaldicheck run -c '{start}; echo $?'").out == f"{65533 % 256}\n"


def test_a_script_of_another_user_gets_its_words_once():
    other_user = "setpriv --euid 65533"  # the kernel then marks every exec as privileged
    sh("""chmod 755 .; printf '#!/bin/bash -p\necho "$@"' > script; chmod +x script""")
    assert sh(f"setpriv --bounding-set -sys_ptrace kaldicheck run {other_user} ./script a b").out == "a b\n"
