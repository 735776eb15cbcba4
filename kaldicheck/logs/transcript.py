"""Collects the lines that are a stage's own into its Transcript."""

import os
import re
import signal
from collections.abc import Iterable

from kaldicheck.findings import MAX_LISTED_KEYS
from kaldicheck.kaldi.programs import has_kaldi_name, is_shell, shell_text
from kaldicheck.logs.lines import LogLine, parse_line, split_lines
from kaldicheck.logs.messages.lookup import TRAINER_KINDS, classify
from kaldicheck.logs.tally import read_tally
from kaldicheck.stages import UNKNOWN_PIPE, Message, Stage

_KEPT = 5  # of each kind; but MAX_LISTED_KEYS of those that name a record
# A program that gives up says why at the end. Kaldi's victims may have their say in between.
_LAST_LINES, _LAST_LINES_OF_KALDI, _LAST_LINES_OF_A_TRAINER = 3, 30, 100
_OTHER_NAMES = {"gunzip": "gzip", "zcat": "gzip", "awk": "mawk gawk", "mawk": "awk", "gawk": "awk"}
_NOT_STARTED = re.compile(
    r"(?<![^\s:])([^\s:]+): (?:No such file or directory|Permission denied|Is a directory|cannot execute.*)$"
)


def add_line(stage: Stage, line: LogLine) -> None:
    """Take note of one line that `stage` printed."""
    if not line.from_kaldi or line.level != "other":
        add_message(stage, classify(line))
    elif tally := read_tally(stage.program, line.body):
        stage.said.done, stage.said.failed = tally


def add_message(stage: Stage, message: Message) -> None:
    said = stage.said
    kind = message.kind or message.level
    said.counts[kind] = said.counts.get(kind, 0) + 1
    if kind == "recovered" and said.messages and said.messages[-1].level == "error":
        said.counts[said.messages.pop().kind or "error"] -= 1  # Kaldi prints an error even if it then catches it
    if kind == "other":  # of lines that nothing recognises, the last says most
        said.messages = [earlier for earlier in said.messages if earlier.kind or earlier.level != "other"]
    if kind == "other" or said.counts[kind] <= (MAX_LISTED_KEYS if message.role == "skip" else _KEPT):
        said.messages.append(message)
    if stage.exit_code in (126, 127):
        _name_the_missing_program(stage, message)


def transcribe(stages: Iterable[Stage]) -> None:
    """Give each stage its own lines from its `stderr`, to which the stages around it may have written too."""
    claimed: set[tuple[str | None, str]] = set()
    # Whoever printed a line without a name in it and then failed is the first to have ended after it.
    for stage in sorted(stages, key=lambda stage: (stage.broken_pipe is not None, stage.ended)):
        lines = [parse_line(line) for line in split_lines(os.fsdecode(stage.stderr))]
        names = signatures(stage)
        last_lines = len(lines) - (_LAST_LINES_OF_KALDI if stage.is_kaldi else _LAST_LINES)
        for number, line in enumerate(lines):
            if line.from_kaldi:
                if stage.is_kaldi and line.program in (None, stage.program):
                    add_line(stage, line)
            elif stage.is_kaldi and line.program == "sh" and line.text.endswith("not found"):
                message = classify(line)
                if (name := message.fields.get("name")) and any(name in word.split() for word in _commands(stage)):
                    stage.said.not_started[name] = message
            elif stage.failed and line.program in names:
                if number >= last_lines or not is_shell(stage.argv):
                    add_line(stage, line)
            elif stage.failed and number >= last_lines and (stage.log, line.text) not in claimed and _fits(stage, line):
                add_line(stage, line)
                if stage.log:
                    claimed.add((stage.log, line.text))
        if stage.failed and not stage.is_kaldi and not is_shell(stage.argv):
            _add_trainer_errors(stage, lines[-_LAST_LINES_OF_A_TRAINER:])
        _add_recovered(stage)
        stage.stderr, stage.recovered = b"", []


def _commands(stage: Stage) -> list[str]:
    return [re.sub(r"[:|]", " ", word) for word in stage.argv[1:] if "|" in word]


def signatures(stage: Stage) -> set[str]:
    """The names with which it may start its messages."""
    return {stage.program, os.path.basename(stage.argv[0]), *_OTHER_NAMES.get(stage.program, "").split()}


def note_broken_pipe(stage: Stage, sinks: list[int]) -> None:
    """Where no tracer saw SIGPIPE, tell it from the status or the words. `sinks` lead to its output commands."""
    outputs = [message.fields["output"] for message in stage.said.having("write") if "output" in message.fields]
    complains = stage.failed and bool(stage.said.having("write")) and not stage.said.having("cause")
    to_command = any("|" in output for output in outputs) or (not outputs and "|" in stage.argv[-1])
    to_stdout = all(output.startswith("standard output") or output.endswith(":-") for output in outputs[:1])
    if stage.broken_pipe is not None:
        return
    if stage.signal == signal.SIGPIPE or "broken-pipe" in stage.said.counts:
        stage.broken_pipe = (sinks[0] if sinks and to_command else stage.stdout_pipe) or UNKNOWN_PIPE
    elif complains and to_command and sinks:
        stage.broken_pipe = sinks[0]
    elif complains and to_stdout and (outputs or stage.argv[-1].endswith("-") or not stage.argv[1:]):
        stage.broken_pipe = stage.stdout_pipe


def _add_trainer_errors(stage: Stage, lines: list[LogLine]) -> None:
    """A trainer's error is followed by screens of graph nodes and frames."""
    for number, line in enumerate(lines):
        message = classify(line, (earlier.text for earlier in lines[:number]))
        if message.kind in TRAINER_KINDS and message.kind not in stage.said.counts:
            add_message(stage, message)


def _add_recovered(stage: Stage) -> None:
    """Take lines found in a stage's memory. Their order and level are lost, so only known ones count."""
    for body in stage.recovered:
        line = LogLine(body, body, from_kaldi=True)
        if read_tally(stage.program, body):
            add_line(stage, line)
        elif classify(line).kind and all(body not in message.text for message in stage.said.messages):
            add_line(stage, line._replace(level="warning"))


def _fits(stage: Stage, line: LogLine) -> bool:
    """Whether a line that does not bear the stage's name can be its own."""
    first_word = os.path.basename(line.text.split(None, 1)[0])
    if line.text.startswith("# ") or has_kaldi_name(first_word):
        return False  # a launcher's heading, or a Kaldi program echoing its command line
    if stage.log is None:  # it was heard from the process itself
        return True
    of_kaldi = line.level == "error" or line.text.startswith(("kaldi::", "std::"))
    return line.program is None and not (of_kaldi and is_shell(stage.argv))


def _name_the_missing_program(stage: Stage, message: Message) -> None:
    """A program that never started is a copy of its shell, and only the shell's complaint has its name."""
    if stage.executed and not is_shell(stage.argv) and stage.program != "env":
        return
    match = _NOT_STARTED.search(message.text)
    name = message.fields.get("name") or (match[1] if match and message.kind in ("no-file", "denied") else None)
    if name and (not stage.executed or stage.program in ("sh", "bash", "dash", "env")):
        words = (shell_text(stage.argv) or "").split() if stage.executed else []
        stage.rename(words if words[:1] == [name] else [name])
        stage.executed = False
