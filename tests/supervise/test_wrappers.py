import os
import re
import shlex
from pathlib import Path

import pytest
from support import sh

RUN = "kaldicheck run --json report.json --supervisor wrappers"
FAILS = "copy-feats scp:no.scp ark:- | cat"

pytestmark = pytest.mark.usefixtures("work", "kaldi")


def test_they_survive_a_path_sh_that_brings_kaldi():
    Path("step.sh").write_text(f"set -eu; . ./path.sh; . ./path.sh; {FAILS}")
    result = sh(f"""bin=$(dirname "$(command -v copy-feats)"); echo "export PATH=$bin:\\$PATH" > path.sh
        program=$(command -v kaldicheck); PATH=/usr/bin:/bin; $program {RUN.split(None, 1)[1]} bash step.sh""")
    assert (result.status, result.first["stage"]["program"]) == (65, "copy-feats")


def test_the_users_own_bash_env_is_still_read():
    Path("own.sh").write_text("greet() { echo hello; }")
    result = sh(f"BASH_ENV='$PWD/own.sh' {RUN} -c 'greet; {FAILS}'")
    assert (result.status, result.out) == (65, "hello\n")


def test_scripts_notice_nothing():
    script = """set -eux; which no-such-feats || echo none; false | true; echo ${PIPESTATUS[*]}; PATH=/bin:$PATH
        echo "$_"; : word; echo "$_ $-"; copy-feats 2>&1 | head -2; trap '' PIPE; sort /dev/null; echo $?"""
    result = sh(f"bash -c {shlex.quote(script)} > want 2> want.err; {RUN} -c {shlex.quote(script)} > got 2> got.err")
    assert (result.status, Path("got").read_text()) == (0, Path("want").read_text())
    got, want = (sorted(re.sub("PATH=.*", "", Path(f"{name}.err").read_text()).split("\n")) for name in ("got", "want"))
    assert got == want


def test_a_wrapper_holds_no_pipe_open():
    """The stage closes its stdout and lives on, until its reader has seen the end."""
    Path("bin").mkdir()
    Path("bin/copy-feats").write_text("#!/bin/sh\nexec >&-\nuntil [ -e seen ]; do sleep 0.02; done")
    os.chmod("bin/copy-feats", 0o755)
    assert sh(f"PATH=$PWD/bin:$PATH {RUN} -c 'copy-feats | (cat; touch seen)'", timeout=20).status == 0


@pytest.mark.parametrize(("name", "status"), [("TERM", 143), ("KILL", 137)])
def test_a_signal_to_the_wrapper_ends_the_stage(name, status):
    script = f"""mkfifo in; copy-feats ark:in ark:f 2> log & until [ -s log ]; do sleep 0.02; done; stage=$(pgrep -P $!)
        kill -{name} $!; wait $!; echo $?; while grep -qs 'State:.[RSD]' /proc/$stage/status; do sleep 0.02; done"""
    result = sh(f"{RUN} -c {shlex.quote(script)}", timeout=20)
    assert (result.out, result.first["code"]) == (f"{status}\n", "killed")


def test_a_script_without_a_first_line():
    result = sh(
        f"mkdir bin; echo 'echo ${{BASH_VERSION:+bash}} $1' > bin/run.pl; chmod +x bin/*; PATH=$PWD/bin:$PATH\n"
        f"bash -c 'run.pl a; exit'; {RUN} -c 'run.pl a; exit'"
    )
    assert (result.status, result.out) == (0, "bash a\nbash a\n")


def test_a_loop_runs_without_a_trap_and_path_sh_is_still_followed():
    Path("step.sh").write_text(f"""for i in {{1..200}}; do : word; [[ $_ == word ]] || exit 3; done; trap -p DEBUG
        . ./path.sh; {FAILS}""")
    result = sh(f"""echo "PATH=$(dirname "$(command -v copy-feats)"):\\$PATH" > path.sh; {RUN} bash step.sh""")
    assert (result.status, result.out, result.first["stage"]["program"]) == (65, "", "copy-feats")


def test_a_path_that_is_read_only():
    assert sh(f"{RUN} -c 'set -e; readonly PATH=/usr/bin:/bin; echo on'").out == "on\n"


def test_they_are_removed():
    hook = Path(sh(f"{RUN} -c 'echo $BASH_ENV'").out.strip())
    assert (hook.name, hook.parent.exists()) == ("hook.sh", False)


def test_what_a_background_job_still_needed_is_removed_by_a_later_run():
    result = sh(f"""read hook pid < <({RUN} -c 'sleep 60 > /dev/null 2>&1 & echo $BASH_ENV $!'; echo); wait $!
        touch -d '-1 hour' ${{hook%/*}}; {RUN} true; test -e $hook; echo $?
        kill $pid; while [ -s /proc/$pid/environ ] || grep -qs 'State:.[RS]' /proc/$pid/status; do sleep 0.02; done
        {RUN} true; test -e $hook; echo $?""")
    assert result.out.split() == ["0", "1"]


def test_a_failed_launcher_that_no_wrapper_explains_has_its_logs_read():
    result = sh(f"{RUN} run.pl log/a.log no-such-tool")
    assert (result.status, result.codes) == (1, ["command-not-found"])
