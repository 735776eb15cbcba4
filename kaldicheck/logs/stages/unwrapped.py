"""Wrappers see only some processes and no signals. What the stages printed fills in part of the rest."""

import copy
import itertools
import re

from kaldicheck.kaldi.programs import is_shell, shell_text
from kaldicheck.logs.captured import captured_lines
from kaldicheck.logs.lines import LogLine
from kaldicheck.logs.messages.lookup import classify
from kaldicheck.logs.transcript import infer_broken_pipe
from kaldicheck.stages import Outcome, Stage, Streams

_ids = itertools.count(-1, -1)
_INTERPRETERS = {".sh": "bash", ".pl": "perl", ".py": "python"}
_OUTERMOST_FRAME = re.compile(r'^Traceback \(most recent call last\):\nFile "([^"]+\.py)"', re.MULTILINE)
_EXCEPTION = re.compile(r"[\w.]*(?:Error|Exception)(?::|$)")
_LONGEST_TRACEBACK, _LONGEST_DIFF = 200, 20
_AFTER_A_REFUSAL = ("[Lengths are ", "(fix this by ")  # how validate_data_dir.sh ends one of several lines


def add_unseen_script(stages: list[Stage]) -> None:
    """A command that ends right after the refusal or traceback of another script has failed through that one."""
    command = next((stage for stage in stages if stage.is_command and stage.failed and is_shell(stage.argv)), None)
    if command is None:
        return
    texts = (command.captured.stderr, command.captured.stdout)
    if argv := next(filter(None, (_last_to_fail(captured_lines(text), command) for text in texts)), None):
        script = Stage(next(_ids), command.id, argv, cwd=command.cwd, streams=Streams(log=command.streams.log))
        script.captured, script.started, script.ended = copy.copy(command.captured), command.started, command.ended
        script.set_gave_up()
        stages.insert(0, script)


def _last_to_fail(lines: list[LogLine], command: Stage) -> list[str] | None:
    if not lines:
        return None
    last = lines[-1]
    if last.text.startswith(_AFTER_A_REFUSAL):
        last = next((line for line in reversed(lines[-_LONGEST_DIFF:]) if classify(line).role == "cause"), last)
    signer = last.program or ""
    if signer.endswith(tuple(_INTERPRETERS)) and signer != command.program and classify(last).role == "cause":
        return [_INTERPRETERS[signer[-3:]], last.text.partition(":")[0]]
    texts = [line.text for line in lines[-_LONGEST_TRACEBACK:]]
    outermost = _OUTERMOST_FRAME.findall("\n".join(texts))
    ends_with_it = any(_EXCEPTION.match(text) for text in texts[-2:])
    return ["python", outermost[-1]] if outermost and ends_with_it else None


def add_unseen(stages: list[Stage]) -> None:
    for stage in list(stages):
        children = [child for child in stages if child.parent == stage.id and shell_text(child.argv)]
        infer_broken_pipe(
            stage,
            [
                child.streams.stdin_pipe
                for child in children
                if child.streams.stdin_pipe and not child.streams.inherits_stdin
            ],
        )
        for name, message in stage.said.not_started.items():
            if not any(other.program == name and not other.executed for other in stages):
                streams = Streams(stdout_pipe=next(_ids), log=stage.streams.log)
                missing = Stage(next(_ids), stage.id, [name], executed=False, streams=streams, outcome=Outcome(127))
                missing.cwd, missing.launcher, missing.said.messages = stage.cwd, stage.launcher, [message]
                missing.started = missing.ended = stage.started
                stages.append(missing)
