"""A signal that the job ignores has no effect that it can see, although tracing lets it wake the job."""

import os
import signal
from pathlib import Path

import pytest
from soak_parts.situations import ORDINARY
from soak_parts.trees import CALLS
from support import WAIT, python, sh

RUN = "kaldicheck run --json report.json --supervisor trace"
# It makes one write of 1,000,000 bytes. Its child has exited by the time that the file "woken" exists.
WRITER = """import os, signal, subprocess, sys
signal.signal(signal.SIGUSR1, lambda *_: None)
open("pid", "w").write(str(os.getpid()))
child = "until [ -e full ]; do sleep 0.02; done; (sleep 0.3; touch woken) &"
subprocess.Popen(child, shell=True, stdout=subprocess.DEVNULL)
count = os.write(1, bytes(1000000))
print(count, file=open("count", "w"))"""
READER = f"{WAIT}head -c 1 > /dev/null; touch full; until_exists go; wc -c > read; touch done"

pytestmark = pytest.mark.usefixtures("work")


@pytest.mark.parametrize(
    ("number", "closed"),
    [(signal.SIGWINCH, ""), (signal.SIGCONT, ""), (signal.SIGUSR2, ""), (signal.SIGUSR2, "closed")],
)
@pytest.mark.parametrize("call", CALLS)
def test_a_blocking_call_under_a_storm(calls, call, number, closed):
    command = f"{calls} {call} {number.value} 700000 {closed}"
    alone = sh(command).out
    result = sh(f"{ORDINARY} {RUN} {command}")
    assert (result.out, result.codes, f"{call} returned" in alone) == (alone, [], True)


def while_blocked(action):
    """Do something while the tracer is finishing the write, then let the reader go on."""
    Path("job.sh").write_text(f"{python(WRITER)} | {{ {READER}; }}")
    return sh(f"{WAIT}{RUN} bash job.sh & until_exists woken; {action}; touch go; until_exists done; wait $!")


def test_the_write_is_whole_after_kill_9_of_kaldicheck():
    while_blocked("kill -9 $!; sleep 0.3")
    assert (Path("count").read_text(), Path("read").read_text()) == ("1000000\n", "999999\n")


def test_a_signal_with_a_handler_still_ends_the_write():
    while_blocked("kill -USR1 $(cat pid); until_exists count")
    count, read = int(Path("count").read_text()), int(Path("read").read_text())
    assert (count < 1000000, read) == (True, count - 1)


def test_a_thread_that_is_woken_but_has_yet_to_run():
    """The second signal wakes the writer, which waits for a busy processor while the main thread takes that signal."""
    processor = max(os.sched_getaffinity(0))
    program = f"""import os, threading
def write():
    os.sched_setaffinity(0, [{processor}])
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    print(os.write(1, bytes(1000000)), file=open("count", "w"))
open("pid", "w").write(str(os.getpid()))
threading.Thread(target=write).start()"""
    Path("job.sh").write_text(f"{python(program)} | {{ {READER}; }}")
    sh(f"""{WAIT}{RUN} bash job.sh & run=$!; until_exists full
        pid=$(cat pid); tracer=$(awk '/TracerPid/ {{ print $2 }}' /proc/$pid/status)
        taskset -c {processor} yes > /dev/null & sleep 0.2
        kill -STOP $tracer; kill -WINCH $pid; sleep 0.1; kill -WINCH $pid; kill -CONT $tracer
        sleep 0.3; kill $!; touch go; wait $run""")
    assert (Path("count").read_text(), Path("read").read_text()) == ("1000000\n", "999999\n")


def test_it_is_an_error_if_the_tracer_is_killed_meanwhile():
    result = while_blocked("kill -9 $(awk '/TracerPid/ { print $2 }' /proc/$(cat pid)/status)")
    assert (result.status, result.codes[0]) == (65, "output-cut")


def test_a_background_write_is_finished_after_the_command_has_ended():
    Path("job.sh").write_text(f"{WAIT}({python(WRITER)} | {{ {READER}; }}) > /dev/null 2>&1 & until_exists woken")
    result = sh(f"{WAIT}{RUN} bash job.sh; touch go; until_exists done")
    assert (result.codes, Path("count").read_text()) == (["left-running"], "1000000\n")


def test_a_reader_that_leaves_ends_the_write():
    Path("job.sh").write_text(f"{WAIT}{python(WRITER)} | {{ head -c 1 > /dev/null; touch full; until_exists woken; }}")
    assert (sh(f"{RUN} bash job.sh").status, int(Path("count").read_text()) < 1000000) == (0, True)


def test_a_time_limit_goes_on_from_where_it_was():
    """The child exits half-way. A limit that began again then would let the second child's line in."""
    program = """import ctypes, select, subprocess
late = subprocess.Popen("sleep 3.7; echo", shell=True, stdout=subprocess.PIPE)
subprocess.Popen(["sleep", "1.5"])
waiting = select.epoll(); waiting.register(late.stdout, select.EPOLLIN)
print(ctypes.CDLL(None).epoll_wait(waiting.fileno(), ctypes.create_string_buffer(64), 1, 3000)); late.wait()"""
    assert sh(f"{RUN} {python(program)}").out == "0\n"


class TestProgramsThatAreLetGo:
    @pytest.mark.parametrize("options", ["-fsanitize=address", "-fsanitize=leak", "-fsanitize=address -static-libasan"])
    def test_leak_sanitizer(self, options):
        result = sh(f"echo 'int main(void) {{}}' | cc {options} -xc - -o checked; {RUN} -c './checked; echo $?'")
        assert (result.out, result.codes, "LeakSanitizer" in result.err) == ("0\n", ["supervision-limited"], True)

    def test_one_that_traces_itself(self):
        source = "long ptrace(); int main(void) { return ptrace(0, 0, 0, 0) != 0; }"
        result = sh(f"echo '{source}' | cc -xc - -o own; {RUN} -c './own; echo $?'")
        assert (result.out, result.codes) == ("0\n", ["supervision-limited"])

    @pytest.mark.parametrize(("supervisor", "used"), [("auto", "wrappers"), ("trace", "trace")])
    def test_on_another_processor(self, supervisor, used):
        Path("job.sh").write_text(f"{python(WRITER)} | {{ head -c 1 > /dev/null; touch full; sleep 0.5; wc -c; }}")
        result = sh(f"setarch i686 {RUN} --supervisor {supervisor} bash job.sh")
        assert (result.out, result.report["facts"]["supervisor"]) == ("999999\n", used)
        assert "supervision-limited" in result.codes
