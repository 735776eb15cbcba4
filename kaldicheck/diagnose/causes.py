"""Why a culprit failed. Each test claims only what the stage's status, its words or a measurement shows."""

import os
import re
import shlex
import signal

from kaldicheck.diagnose.blame import BY_A_SCHEDULER
from kaldicheck.diagnose.dimensions import explain_mismatch
from kaldicheck.diagnose.evidence import Evidence
from kaldicheck.diagnose.graph import Graph
from kaldicheck.diagnose.inputs import UNREADABLE, find_fault, named_path
from kaldicheck.diagnose.space import full_output, is_full, is_temporary, lacks_inodes, no_room
from kaldicheck.findings import Finding
from kaldicheck.programs import is_shell
from kaldicheck.stages import DiskState, Message, Stage, signal_name
from kaldicheck.tables.arguments import files_written_by
from kaldicheck.tables.specifier import parse_rspecifier
from kaldicheck.words import size_text

_CRASHES = frozenset({signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT, signal.SIGSYS})
_ERRNO_CODES = {
    "No such file": "file-missing",
    "Permission denied": "permission-denied",
    "Read-only": "permission-denied",
    "No space left": "disk-full",
    "Disk quota": "limit-exceeded",
    "Too many open files": "limit-exceeded",
}
_CONVERTERS = ("sox", "ffmpeg", "flac", "sph2pipe", "mpg123", "gzip", "gunzip", "zcat", "cat")
_STDOUT = re.compile(r"standard output|ark[,a-z]*:-")
_LESS_MEMORY = "give the job more memory, run fewer jobs at once, or make its input smaller"


def find_cause(stage: Stage, graph: Graph, evidence: Evidence) -> Finding:
    return (
        _ended_from_outside(stage)
        or _broken_pipe(stage, graph)
        or _never_started(stage)
        or _stated_reason(stage, graph, evidence)
        or _failed_write(stage, evidence)
        or _bad_input(stage, graph, evidence)
        or _unexplained(stage, evidence)
    )


def own_error_line(stage: Stage) -> Message | None:
    """The line that best says what went wrong."""
    said = [message for message in stage.said.messages if message.role != "echo"]
    ranked = (
        [message for message in said if message.role == "cause"],
        [message for message in said if message.code == "file-missing"],
        [message for message in said if message.level == "error"],
        [message for message in said if message.role],
        [message for message in reversed(said) if message.level == "other" and not stage.is_kaldi],
    )
    return next((messages[0] for messages in ranked if messages), None)


def _error(code: str, message: str, advice: str | None = None, path: str | None = None) -> Finding:
    return Finding(code, "error", message, advice, path=path)


def _ended_from_outside(stage: Stage) -> Finding | None:
    limits = stage.moment.limits if stage.moment else {}
    if stage.over_file_limit or stage.signal == signal.SIGXFSZ:
        limit = f" of {size_text(limits['f'])}" if "f" in limits else ""
        path = next(iter(stage.written), stage.stdout_file)
        message = f"{stage.program} reached the file size limit{limit}" + (f" in {path}" if path else "")
        return _error("limit-exceeded", message, "raise `ulimit -f`, or split the output", path)
    out_of_time = "t" in limits and (stage.cpu_seconds or 0) >= limits["t"] - 0.1
    if stage.signal == signal.SIGXCPU or (stage.signal == signal.SIGKILL and out_of_time):
        return _error("limit-exceeded", f"{stage.program} used up its CPU time limit", "raise `ulimit -t`")
    if stage.said.counts.keys() & BY_A_SCHEDULER:
        return None
    if stage.signal == signal.SIGKILL and stage.oom_killed:
        peak = f" at {size_text(stage.peak_memory)}" if stage.peak_memory else ""
        message = f"{stage.program} was killed{peak}, and the kernel counted an out-of-memory kill at that moment"
        return _error("out-of-memory", message, _LESS_MEMORY)
    if (
        stage.signal is None
        or stage.signal in _CRASHES
        or stage.broken_pipe is not None
        or stage.signal == signal.SIGPIPE
    ):
        return None
    message = f"{stage.program} was killed by {signal_name(stage.signal)}"
    if stage.signalled_by_job:
        return _error("killed", f"{message}, sent by another process of the command", "look for a `timeout` or `kill`")
    if stage.signal == signal.SIGKILL and stage.oom_killed is None:
        advice = (
            "the OOM killer, a scheduler and `kill -9` all do that: see `dmesg` and the scheduler's record of the job"
        )
        return _error("killed", message, advice)
    return _error("killed", message, "find who sent it: a scheduler's limit, a watchdog or a person")


def _broken_pipe(stage: Stage, graph: Graph) -> Finding | None:
    if stage.broken_pipe is None:
        return None
    reader = next(iter(graph.pipe_readers(stage.broken_pipe)), None)
    message = f"{stage.program} was still writing when {reader.program if reader else 'its reader'} closed the pipe"
    if stage.is_command:
        return _error(
            "stage-failed", message, "if the reader is meant to stop early, nothing is wrong; if not, look at it"
        )
    advice = "if the reader is meant to stop early, run this pipeline without `set -o pipefail`"
    return _error("stage-failed", f"{message}, and the script took that for a failure", advice)


def _never_started(stage: Stage) -> Finding | None:
    if stage.exit_code not in (126, 127) or stage.executed:
        return None
    if is_shell(stage.argv):  # its complaint was not heard, so it still has its shell's name
        if stage.said.having("cause"):
            return None
        if stage.exit_code == 126:
            return _error("permission-denied", f"{stage.program} found a command that it could not run")
        return _error("command-not-found", f"{stage.program} did not find a command", "the shell's message names it")
    name = stage.argv[0]
    if stage.exit_code == 126:
        advice = f"check `ls -l {shlex.quote(name)}`; it needs `chmod +x`, on a file system not mounted noexec"
        return _error("permission-denied", f"{name} is not executable", advice, name)
    if any(message.kind in ("crlf-script", "no-interpreter") for message in stage.said.messages):
        return None
    if "/" in name:
        return _error("command-not-found", f"{name} was not found", "check the path, and the working directory", name)
    return _error("command-not-found", f"{name} was not found on PATH", "check the spelling, and path.sh")


def _stated_reason(stage: Stage, graph: Graph, evidence: Evidence) -> Finding | None:
    stated = stage.said.having("cause")
    if stage.is_kaldi:  # it stopped at the first; another program may have gone on after all but the last
        stated = stated[:1] or [
            m for m in stage.said.having("skip") if m.code in ("file-missing", "dimension-mismatch")
        ]
    if not stated or (stage.said.having("write") and stated[0].role == "skip"):
        return None
    message = stated[0 if stage.is_kaldi else -1]
    path = message.fields.get("path")
    if message.code == "dimension-mismatch":
        return explain_mismatch(stage, message, graph, evidence)
    if message.code == "file-missing" and path:
        return unopened_file(stage, path, evidence)
    if message.kind == "cannot-open-entry" and (misread := find_fault([stage], ["malformed-line"], evidence)):
        return misread  # the name that it could not open was empty
    if message.code == "disk-full":
        return _out_of_space(stage, path, evidence)
    finding = from_message(stage, message)
    if message.code == "permission-denied" and path:
        finding.message += f" to {path}"
        finding.advice = f"`namei -l {shlex.quote(path)}` shows the owner and mode of each part of that path"
    if message.code == "out-of-memory" and not finding.advice:
        limits = stage.moment.limits if stage.moment else {}
        letter = next((letter for letter in "vd" if letter in limits), None)
        finding.message += f", under `ulimit -{letter}` of {size_text(limits[letter])}" if letter else ""
        finding.advice = _LESS_MEMORY
    return finding


def from_message(stage: Stage, message: Message) -> Finding:
    name = message.fields.get("name") if message.kind == "no-command" else None
    text = f"{name or stage.program} {message.meaning}"
    finding = _error(message.code or "stage-failed", text, message.advice, message.fields.get("path"))
    finding.key = message.fields.get("key")
    return finding


def unopened_file(stage: Stage, path: str, evidence: Evidence) -> Finding:
    """Kaldi does not say why it could not open a file, so look."""
    access = evidence.can_read(path, stage.cwd)
    if access == "denied":
        advice = f"`namei -l {shlex.quote(path)}` shows the owner and mode of each part of that path"
        return _error("permission-denied", f"{stage.program} may not read {path}", advice, path)
    # Kaldi also says this of an archive that ends before the offset that an scp gives.
    codes = ["table-truncated", "stale-offset"] if access == "fine" else ["file-missing", "malformed-line"]
    if in_table := find_fault([stage], codes, evidence, path):
        return in_table
    if is_shell(stage.argv) and evidence.can_create(path, stage.cwd) == "missing":
        message = f"{stage.program} could not open {path}: the directory {os.path.dirname(path)} does not exist"
        return _error("file-missing", message, "check the path, or make the directory", path)
    advice = "check the path, and that the step that makes this file succeeded"
    if access == "missing" or not stage.is_kaldi:
        return _error("file-missing", f"{stage.program} needs {path}, which does not exist", advice, path)
    since = "; it can be read now" if access == "fine" else ""
    finding = _error("file-missing", f"{stage.program} could not open {path}{since}", advice, path)
    finding.confidence = "likely"
    return finding


def _out_of_space(stage: Stage, path: str | None, evidence: Evidence) -> Finding:
    disk = _measured(stage, path, evidence) if path else full_output(stage) or _output_disk(stage)
    if disk:
        return no_room(disk, stage)
    code = "tmp-full" if path and is_temporary(path, stage) else "disk-full"
    message = f"{stage.program} found no space left" + (f" for {path}" if path else " for its output")
    return _error(code, message, "`df -h` and `df -i` on that place show whether bytes or inodes ran out", path)


def _output_disk(stage: Stage) -> DiskState | None:
    return stage.moment.outputs[0] if stage.moment and stage.moment.outputs else None


def _measured(stage: Stage, path: str, evidence: Evidence) -> DiskState | None:
    """The disk of `path`, as it was at the failure if it was measured then."""
    now = evidence.disk(path, stage.cwd)
    then = [*stage.moment.outputs, *stage.moment.others] if stage.moment else []
    disk = next((disk for disk in then if now and disk.mount == now.mount), now)
    return disk and DiskState(path, disk.mount, disk.total, disk.free, disk.total_inodes, disk.free_inodes)


def _failed_write(stage: Stage, evidence: Evidence) -> Finding | None:
    writes = stage.said.having("write")
    outputs = stage.moment.outputs if stage.moment else []
    # With no word on what went wrong (its log may be on the same disk), a full output speaks for itself.
    if (full := full_output(stage)) and (writes or not own_error_line(stage) or not stage.is_kaldi):
        return no_room(full, stage)
    if not writes:
        return None
    if stage.moment and stage.moment.over_quota:
        path = stage.moment.over_quota
        message = f"{stage.program} could not write {path}: the disk quota is used up"
        return _error("limit-exceeded", message, "`quota -s` shows your use; free some of it, or write elsewhere", path)
    named = [word for message in writes if (word := message.fields.get("output")) and not _STDOUT.fullmatch(word)]
    paths = [path for word in named for path in files_written_by(word) or [word.strip("'")]]
    paths = paths or [disk.path for disk in outputs] or list(filter(None, [stage.stdout_file]))
    if writes[0].kind == "cannot-create":
        disks = [*outputs, *filter(None, (_measured(stage, path, evidence) for path in paths))]
        if no_inodes := next((disk for disk in disks if lacks_inodes(disk) and not is_full(disk)), None):
            return no_room(no_inodes, stage)
        if refusal := next(filter(None, (_not_created(stage, path, evidence) for path in paths)), None):
            return refusal
    target = paths[0] if paths else "its output"
    if target == "/dev/full":
        return _error("disk-full", f"{stage.program} could not write {target}: /dev/full never has room", path=target)
    reason = writes[0].fields.get("reason", "")
    if (not stage.moment or reason.startswith("Too many")) and (stated := _by_errno(stage, target, reason)):
        return stated
    if not paths and not stage.moment:
        advice = (
            "if that was a pipe, its reader had ended, by design (feat-to-dim, head) or by a failure of its own; if a"
            " file, its disk or quota was full. The whole log, or `kaldicheck run` in front of the command, tells which"
        )
    elif stage.moment:
        advice = "the disk had room and took a test write; look for I/O errors in `dmesg`, or a network file system"
    else:
        test = "tmp" if is_temporary(target, stage) else f"health {shlex.quote(os.path.dirname(target) or '.')}"
        advice = (
            f"a full disk, no free inodes, a quota and a file size limit all look like this: on the host that ran it,"
            f" `kaldicheck {test}` tests for each. Scripts often free the space as they exit"
        )
    message = f"{stage.program} could not write {target}, and did not say why"
    return _error("write-failed", message, advice, paths[0] if paths else None)


def _by_errno(stage: Stage, path: str, reason: str) -> Finding | None:
    """Kaldi prints errno when it cannot open a table, without a promise that it belongs to that failure."""
    code = next((code for words, code in _ERRNO_CODES.items() if reason.startswith(words)), None)
    if code is None:
        return None
    advice = f"`kaldicheck health {shlex.quote(os.path.dirname(path) or '.')}` tests that directory"
    finding = _error(code, f"{stage.program} could not create {path}: {reason}", advice, path)
    finding.confidence = "likely"
    return finding


def _not_created(stage: Stage, path: str, evidence: Evidence) -> Finding | None:
    access = evidence.can_create(path, stage.cwd)
    directory = os.path.dirname(path) or "."
    if access == "missing":
        message = f"{stage.program} could not create {path}: the directory {directory} does not exist"
        return _error("file-missing", message, f"mkdir -p {shlex.quote(directory)}", path)
    if access == "denied":
        message = f"{stage.program} may not write {path}: no permission, or a read-only file system"
        return _error(
            "permission-denied", message, f"check `ls -ld {shlex.quote(directory)}`, or write elsewhere", path
        )
    return None


def _bad_input(stage: Stage, graph: Graph, evidence: Evidence) -> Finding | None:
    complaints = stage.said.having("input", "stop") or stage.said.having("skip")
    if not complaints or not (stage.said.having("input", "stop") or stage.said.done == 0):
        return None
    message = next((message for message in complaints if message.code), complaints[0])
    path = named_path(stage)
    codes = UNREADABLE if message.code in (*UNREADABLE, None) else {message.code or "", "malformed-line"}
    sources = [stage] if path else [stage, *graph.upstream(stage)]
    if stage.is_kaldi and (fault := find_fault(sources, codes, evidence, path, "numeric" in message.text)):
        return fault
    finding, path = (
        from_message(stage, message),
        path or (_only_input(stage) if message.code in UNREADABLE or not message.code else None),
    )
    if path and path not in finding.message:
        finding.message += f" ({path})"
    finding.path = path
    if path and path.endswith(".scp") and any(re.match(r"ark[,:].*", w) and w.endswith(path) for w in stage.argv):
        finding.advice = f"it was read as an archive: write {shlex.quote(f'scp:{path}')}"
    if stage.is_kaldi and not finding.advice:
        feeders = " and ".join(dict.fromkeys(writer.program for writer in graph.writers(stage)))
        finding.advice = f"check what {feeders} wrote" if feeders and not path else "make that input again"
    return finding


def _only_input(stage: Stage) -> str | None:
    """Kaldi does not name a model that it cannot read, but many programs read just one thing."""
    words = [word for word in stage.argv[1:] if not word.startswith("--")]
    inputs = [word for word in words[:-1] or words if not re.fullmatch(r"[\d:.-]+", word) or word == "-"]
    if not stage.said.having("stop", "skip"):  # a table that it cannot read would have been named
        inputs = [word for word in inputs if not parse_rspecifier(word)]
    is_file = len(inputs) == 1 and not re.search(r"^-$|[|:]", inputs[0])
    return inputs[0] if is_file and stage.is_kaldi else None


def _unexplained(stage: Stage, evidence: Evidence) -> Finding:
    line = own_error_line(stage)
    # Kaldi's programs exit 1 without a word when there was nothing to do.
    wordless = stage.is_kaldi and not line and (stage.exit_code == 1 or stage.gave_up)
    if wordless and (empty := find_fault([stage], ["empty-table"], evidence)):
        return empty
    if not line and any("Error closing TableWriter" in message.text for message in stage.said.messages):
        advice = "a full disk or quota looks like this: `kaldicheck health` on the output's directory tests for both"
        return _error("write-failed", f"{stage.program} could not finish writing {stage.argv[-1]}", advice)
    # Kaldi also aborts over ordinary errors, and a shell's notice may be in another log than those.
    only_aborted = stage.signal == signal.SIGABRT and ("ASSERT" not in line.text if line else stage.status_quote)
    if stage.signal in _CRASHES and not only_aborted:
        advice = (
            "run it again alone on the same input; if it crashes again, `kaldicheck ark` its inputs and get a backtrace"
        )
        if stage.signal == signal.SIGILL:
            advice = "it was probably built for a newer processor than this host's"
        return _error("crashed", f"{stage.program} crashed ({signal_name(stage.signal or 0)})", advice)
    if wordless and stage.said.done == 0:
        return _error("empty-table", f"{stage.program} got no records to work on", "check the step that made its input")
    status = f" ({stage.status_text})" if stage.shell_status else ""
    if line:
        return _error("stage-failed", f"{stage.program} failed{status}; its own message is the best lead")
    if absent := _absent_input(stage, evidence):
        message = f"{stage.program} failed{status}, and its input {absent} does not exist"
        return Finding("file-missing", "error", message, "check the path", path=absent, confidence="likely")
    if stage.silenced:
        return _error("stage-failed", f"{stage.program} failed{status}", "run it again without 2>/dev/null")
    return _error("stage-failed", f"{stage.program} failed{status}", "see what it printed last")


def _absent_input(stage: Stage, evidence: Evidence) -> str | None:
    """For a converter whose own words were not heard. Each of these takes its input as the first path."""
    paths = (word for word in stage.argv[1:] if re.fullmatch(r"[^-][^:]*\.[A-Za-z]\w*", word))
    path = next(paths, None) if stage.program in _CONVERTERS and stage.exit_code else None
    reads_a_pipe = stage.stdin_pipe and not stage.inherits_stdin
    return path if path and not reads_a_pipe and evidence.can_read(path, stage.cwd) == "missing" else None
