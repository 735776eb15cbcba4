"""Logs that do not show how a job or a stage ended."""

import time

from kaldicheck import codes
from kaldicheck.cluster.record import JobRecord
from kaldicheck.findings import UNKNOWN_MESSAGE, Finding, StageView
from kaldicheck.stages import Message, Stage, signal_name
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


def unfinished(log: str, root: Stage, host: str | None, record: JobRecord | None) -> Finding:
    message = "the log has no footer: the job is still running, or was killed together with its launcher"
    finding = Finding(codes.UNFINISHED, "warning", message, confidence="unsure")
    finding.advice = "if `ps` or the scheduler no longer shows it, look for a time limit, a reboot or a full disk"
    finding.stage, finding.hosts = StageView(root.program, root.argv, log), list(filter(None, [host]))
    if record is None:
        return finding
    finding.hosts, finding.job = [record.host], record.job
    doing = f" while it ran {', '.join(record.running)}" if record.running else ""
    after = f"after {duration_text(record.updated - record.started)}{doing}"
    if (
        record.deadline
        and time.time()
        > record.deadline
        > record.updated - _NEAR_THE_DEADLINE
        > record.deadline - 2 * _NEAR_THE_DEADLINE
    ):
        finding.code, finding.severity, finding.confidence = codes.LIMIT_EXCEEDED, "error", "likely"
        finding.message = f"the job was last seen at its time limit, {after}"
        finding.advice = "raise --time, or split the work into more jobs"
    elif record.signal:
        finding.code, finding.severity, finding.confidence = codes.KILLED, "error", "certain"
        finding.message = f"the job was ended by {signal_name(record.signal)} from outside, {after}"
        finding.advice = "find who sent it: a scheduler's limit, a watchdog or a person"
    else:
        finding.message += f". Its record was last written {duration_text(time.time() - record.updated)} ago, {after}"
    return finding
