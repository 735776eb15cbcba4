"""SIGKILL from the job's own scripts is no failure, and from anyone else it is."""

from pathlib import Path

import pytest
from support import WAIT, sh

RUN = "kaldicheck run --json report.json bash job.sh"
LOOP = "while :; do sleep 0.05; done"
STARTED = "sleep 0.3"

pytestmark = pytest.mark.usefixtures("work")


@pytest.mark.parametrize(
    "script",
    [
        f'({LOOP}) & trap "kill -9 $!" EXIT; {STARTED}',
        f"watch_memory() {{ {LOOP}; }}; watch_memory > memory.log & {STARTED}; kill -s KILL $!; wait",
        f"bash monitor.sh &\n{STARTED}\nkill -KILL $!\nwait",
        "timeout -s KILL 0.2 md5sum /dev/zero || true",
        "timeout --foreground --signal=9 0.2s md5sum /dev/zero || true",
        "timeout -k 0.1 0.2 bash -c 'trap \"\" TERM; md5sum /dev/zero; :' || true",
    ],
)
def test_a_script_may_kill_what_it_is_done_with(script):
    Path("monitor.sh").write_text(LOOP)
    Path("job.sh").write_text(script)
    result = sh(RUN)
    assert (result.status, result.report["verdict"]) == (0, "ok")


@pytest.mark.parametrize(
    "script",
    [
        "sh victim.sh & wait",
        "# kill -9 $! would do\nsh victim.sh & wait",
        "trap 'kill -KILL $(jobs -pr)' INT QUIT TERM\nsh victim.sh & wait",
        "stop() { kill -9 $1; }\nsh victim.sh",
        "stop() { kill -9 $1; }\nsh victim.sh | cat > out & wait",
        "timeout -s KILL 50 sh victim.sh",
        "timeout -s KILL 0 sh victim.sh",
    ],
)
def test_a_kill_from_outside_is_still_found(script):
    Path("victim.sh").write_text("echo $$ > new; mv new pid; exec md5sum /dev/zero")
    Path("job.sh").write_text(f"{script}\ntrue")
    result = sh(f"{WAIT}{RUN} & until_exists pid; {STARTED}; kill -9 $(cat pid); wait $!")
    assert (result.status, result.first["message"]) == (65, "md5sum was killed by SIGKILL")


@pytest.mark.usefixtures("corpus")
def test_a_timeout_that_kills_kaldi_is_named():
    Path("job.sh").write_text("mkfifo empty; timeout -s KILL 0.5 copy-feats ark:empty ark:out; true")
    result = sh(RUN)
    assert (result.status, result.codes) == (65, ["killed"])
    assert result.first["message"] == "copy-feats was killed by SIGKILL, sent by a process of the command"
