"""Why a culprit failed. Each test claims only what the stage's status, its words or a measurement shows."""

import shlex
import signal

from kaldicheck import codes
from kaldicheck.diagnose.blame import BY_A_SCHEDULER
from kaldicheck.diagnose.dimensions import explain_mismatch
from kaldicheck.diagnose.evidence import Evidence
from kaldicheck.diagnose.from_message import error, from_message, own_error_line
from kaldicheck.diagnose.graph import Graph
from kaldicheck.diagnose.inputs import find_fault
from kaldicheck.diagnose.reads import absent_input, access_advice, bad_input, unopened_file
from kaldicheck.diagnose.writes import failed_write, out_of_space
from kaldicheck.findings import NO_MESSAGE, UNKNOWN_MESSAGE, Finding
from kaldicheck.kaldi.programs import is_shell
from kaldicheck.stages import Stage, signal_name
from kaldicheck.units import size_text

_CRASHES = frozenset({signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT, signal.SIGSYS})
_LESS_MEMORY = "give the job more memory, run fewer jobs at once, or make its input smaller"


def find_cause(stage: Stage, graph: Graph, evidence: Evidence) -> Finding:
    return (
        _ended_from_outside(stage)
        or _broken_pipe(stage, graph)
        or _never_started(stage)
        or _stated_reason(stage, graph, evidence)
        or failed_write(stage, evidence)
        or bad_input(stage, graph, evidence)
        or _unexplained(stage, evidence)
    )


def _ended_from_outside(stage: Stage) -> Finding | None:
    limits = stage.host_at_failure.limits if stage.host_at_failure else {}
    if stage.signals.over_file_limit or stage.outcome.signal == signal.SIGXFSZ:
        limit = f" of {size_text(limits['f'])}" if "f" in limits else ""
        path = next(iter(stage.written), stage.streams.stdout_file)
        message = f"{stage.program} reached the file size limit{limit}" + (f" in {path}" if path else "")
        return error(codes.LIMIT_EXCEEDED, message, "raise `ulimit -f`, or split the output", path)
    out_of_time = "t" in limits and (stage.usage.cpu_seconds or 0) >= limits["t"] - 0.1
    if stage.outcome.signal == signal.SIGXCPU or (stage.outcome.signal == signal.SIGKILL and out_of_time):
        return error(codes.LIMIT_EXCEEDED, f"{stage.program} used up its CPU time limit", "raise `ulimit -t`")
    if stage.said.counts.keys() & BY_A_SCHEDULER:
        return None
    if stage.outcome.signal == signal.SIGKILL and stage.oom_killed:
        peak = f" at {size_text(stage.usage.peak_memory)}" if stage.usage.peak_memory else ""
        message = f"{stage.program} was killed{peak}, and the kernel counted an out-of-memory kill at that moment"
        return error(codes.OUT_OF_MEMORY, message, _LESS_MEMORY)
    if (
        stage.outcome.signal is None
        or stage.outcome.signal in _CRASHES
        or stage.signals.broken_pipe is not None
        or stage.outcome.signal == signal.SIGPIPE
    ):
        return None
    message = f"{stage.program} was killed by {signal_name(stage.outcome.signal)}"
    if stage.was_ended_by_job:
        return error(
            codes.KILLED, f"{message}, sent by another process of the command", "look for a `timeout` or `kill`"
        )
    if stage.outcome.signal == signal.SIGKILL and stage.oom_killed is None:
        advice = (
            "the OOM killer, a scheduler and `kill -9` all do that: see `dmesg` and the scheduler's record of the job"
        )
        return error(codes.KILLED, message, advice)
    return error(codes.KILLED, message, "find who sent it: a scheduler's limit, a watchdog or a person")


def _broken_pipe(stage: Stage, graph: Graph) -> Finding | None:
    if stage.signals.broken_pipe is None:
        return None
    reader = next(iter(graph.pipe_readers(stage.signals.broken_pipe)), None)
    message = f"{stage.program} was still writing when {reader.program if reader else 'its reader'} closed the pipe"
    if stage.is_command:
        return error(
            codes.STAGE_FAILED,
            message,
            "if the reader is meant to stop early, nothing is wrong; if not, look at it",
            kind="output-closed",
        )
    advice = "if the reader is meant to stop early, run this pipeline without `set -o pipefail`"
    return error(codes.STAGE_FAILED, f"{message}, and the script took that for a failure", advice, kind="pipefail")


def _never_started(stage: Stage) -> Finding | None:
    if stage.outcome.exit_code not in (126, 127) or stage.executed:
        return None
    if is_shell(stage.argv):  # its complaint was not heard, so it still has its shell's name
        if stage.said.having("cause"):
            return None
        if stage.outcome.exit_code == 126:
            return error(codes.PERMISSION_DENIED, f"{stage.program} found a command that it could not run")
        return error(codes.COMMAND_NOT_FOUND, f"{stage.program} did not find a command", "the shell's message names it")
    name = stage.argv[0]
    if stage.outcome.exit_code == 126:
        advice = f"check `ls -l {shlex.quote(name)}`; it needs `chmod +x`, on a file system not mounted noexec"
        return error(codes.PERMISSION_DENIED, f"{name} is not executable", advice, name)
    if any(message.kind in ("crlf-script", "no-interpreter") for message in stage.said.messages):
        return None
    if "/" in name:
        return error(
            codes.COMMAND_NOT_FOUND, f"{name} was not found", "check the path, and the working directory", name
        )
    return error(codes.COMMAND_NOT_FOUND, f"{name} was not found on PATH", "check the spelling, and path.sh")


def _stated_reason(stage: Stage, graph: Graph, evidence: Evidence) -> Finding | None:
    stated = stage.said.having("cause")
    if stage.is_kaldi:  # it stopped at the first; another program may have gone on after all but the last
        stated = stated[:1] or [
            m for m in stage.said.having("skip") if m.code in (codes.FILE_MISSING, codes.DIMENSION_MISMATCH)
        ]
    if not stated or (stage.said.having("write") and stated[0].role == "skip"):
        return None
    message = stated[0 if stage.is_kaldi else -1]
    path = message.fields.get("path")
    if message.code == codes.DIMENSION_MISMATCH:
        return explain_mismatch(stage, message, graph, evidence)
    if message.code == codes.FILE_MISSING and path:
        return unopened_file(stage, path, evidence)
    if message.kind == "cannot-open-entry" and (misread := find_fault([stage], [codes.MALFORMED_LINE], evidence)):
        return misread  # the name that it could not open was empty
    if message.code == codes.DISK_FULL:
        return out_of_space(stage, path, evidence)
    finding = from_message(stage, message)
    if message.code == codes.PERMISSION_DENIED and path:
        finding.message += f" to {path}"
        finding.advice = access_advice(path)
    if message.code == codes.OUT_OF_MEMORY and not finding.advice:
        limits = stage.host_at_failure.limits if stage.host_at_failure else {}
        letter = next((letter for letter in "vd" if letter in limits), None)
        finding.message += f", under `ulimit -{letter}` of {size_text(limits[letter])}" if letter else ""
        finding.advice = _LESS_MEMORY
    return finding


def _unexplained(stage: Stage, evidence: Evidence) -> Finding:
    line = own_error_line(stage)
    # Kaldi's programs exit 1 without a word when there was nothing to do.
    wordless = stage.is_kaldi and not line and (stage.outcome.exit_code == 1 or stage.outcome.gave_up)
    if wordless and (empty := find_fault([stage], [codes.EMPTY_TABLE], evidence)):
        return empty
    if not line and "writer-not-closed" in stage.said.counts:
        advice = "a full disk or quota looks like this: `kaldicheck health` on the output's directory tests for both"
        return error(codes.WRITE_FAILED, f"{stage.program} could not finish writing {stage.argv[-1]}", advice)
    # Kaldi also aborts over ordinary errors, and a shell's notice may be in another log than those.
    only_aborted = stage.outcome.signal == signal.SIGABRT and (
        "ASSERT" not in line.text if line else stage.outcome.quote
    )
    if stage.outcome.signal in _CRASHES and not only_aborted:
        advice = (
            "run it again alone on the same input; if it crashes again, `kaldicheck ark` its inputs and get a backtrace"
        )
        if stage.outcome.signal == signal.SIGILL:
            advice = "it was probably built for a newer processor than this host's"
        return error(codes.CRASHED, f"{stage.program} crashed ({signal_name(stage.outcome.signal or 0)})", advice)
    if wordless and stage.said.done == 0:
        return error(
            codes.EMPTY_TABLE, f"{stage.program} got no records to work on", "check the step that made its input"
        )
    status = f" ({stage.status_text})" if stage.shell_status else ""
    if not line and (absent := absent_input(stage, evidence)):
        message = f"{stage.program} failed{status}, and its input {absent} does not exist"
        return Finding(codes.FILE_MISSING, "error", message, "check the path", path=absent, confidence="likely")
    finding = error(codes.STAGE_FAILED, f"{stage.program} failed{status}", kind=UNKNOWN_MESSAGE if line else NO_MESSAGE)
    finding.subject = stage.status_text if stage.outcome.signal else None
    if line:
        finding.message += "; its own message is the best lead"
    else:
        finding.advice = "run it again without 2>/dev/null" if stage.streams.silenced else "see what it printed last"
    return finding
