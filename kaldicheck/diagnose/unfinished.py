"""Logs that do not show how a job or a stage ended."""

import time

from kaldicheck import codes
from kaldicheck.cluster.record import JobRecord
from kaldicheck.findings import UNKNOWN_MESSAGE, Finding, StageView
from kaldicheck.printed import Message
from kaldicheck.stages import Stage, signal_name
from kaldicheck.units import counted, duration_text

_NEAR_THE_DEADLINE = 90.0
_SIGNS_QUOTED = 10


def not_understood(signs: list[Message]) -> Finding:
    """`signs` has one line of each log that sounds like a failure."""
    others = f" (and {counted(len(signs) - 1, 'more log')} with such a line)" if signs[1:] else ""
    known = "part of the work was left out" if signs[0].role in ("skip", "stop") else "this sounds like a failure"
    message = f"{known}, but the text does not show its cause or its extent: {signs[0].text}{others}"
    advice = "give `explain` the whole output or the step's log directory, or run the step under `kaldicheck run`"
    finding = Finding(signs[0].code or codes.STAGE_FAILED, "warning", message, signs[0].advice or advice)
    finding.evidence, finding.kind = [sign.quoted for sign in signs[:_SIGNS_QUOTED]], UNKNOWN_MESSAGE
    return finding


def note_silent_writer(finding: Finding) -> None:
    """An FST reader that found no FST on its pipe, where no writer's failure is in the log, is only a witness."""
    if finding.kind != "fst-unreadable" or finding.path:
        return
    finding.message += ". The log does not show how its writer ended: killed for lack of memory, or given bad input"
    finding.advice = "look for a kill in `dmesg`, or rerun under `kaldicheck run`, which sees how each stage ends"


def unfinished(log: str, root: Stage, host: str | None, record: JobRecord | None, ending: Finding | None) -> Finding:
    """`ending` is what the scheduler or the launcher says of the job."""
    is_explained = ending and ending.code != codes.UNFINISHED
    finding = (None if is_explained or not record else _from_record(record)) or ending or _maybe_running(record)
    if ending and finding is ending and record and record.running:
        finding.evidence.append(f"its record was last written {_after(record)}")
    finding.stage = StageView(root.program, root.argv, log)
    finding.hosts, finding.job = ([record.host], record.job) if record else (list(filter(None, [host])), finding.job)
    return finding


def _maybe_running(record: JobRecord | None) -> Finding:
    message = "the log has no footer: the job is still running, or was killed together with its launcher"
    if record:
        message += f". Its record was last written {duration_text(time.time() - record.updated)} ago, {_after(record)}"
    advice = "if `ps` or the scheduler no longer shows it, look for a time limit, a reboot or a full disk"
    return Finding(codes.UNFINISHED, "warning", message, advice, confidence="unsure")


def _from_record(record: JobRecord) -> Finding | None:
    if record.deadline and time.time() > record.deadline and abs(record.updated - record.deadline) < _NEAR_THE_DEADLINE:
        message = f"the job was last seen at its time limit, {_after(record)}"
        advice = "raise --time, or split the work into more jobs"
        return Finding(codes.LIMIT_EXCEEDED, "error", message, advice, confidence="likely")
    if record.signal:
        message = f"the job was ended by {signal_name(record.signal)} from outside, {_after(record)}"
        advice = "find who sent it: a scheduler's limit, a watchdog or a person"
        return Finding(codes.KILLED, "error", message, advice, confidence="certain")
    return None


def _after(record: JobRecord) -> str:
    doing = f" while it ran {', '.join(record.running)}" if record.running else ""
    return f"after {duration_text(record.updated - record.started)}{doing}"
