"""Wrappers see only some processes and no signals. What the stages printed fills in part of the rest."""

import copy
import itertools

from kaldicheck.kaldi.programs import is_python_command, is_shell, program_name, shell_text
from kaldicheck.kaldi.shell import parse_shell
from kaldicheck.kaldi.traits import has_trait
from kaldicheck.logs.captured import captured_lines
from kaldicheck.logs.lines import LogLine
from kaldicheck.logs.messages.lookup import classify
from kaldicheck.logs.transcript import infer_broken_pipe
from kaldicheck.stages import Outcome, Stage, Streams

_ids = itertools.count(-1, -1)
_INTERPRETERS = {".sh": "bash", ".pl": "perl", ".py": "python"}
_LONGEST_DIFF = 20
_AFTER_A_REFUSAL = ("[Lengths are ", "(fix this by ")  # how validate_data_dir.sh ends one of several lines


def add_unseen_script(stages: list[Stage]) -> None:
    """A command that ends right after the refusal or traceback of another script has failed through that one."""
    command = next((stage for stage in stages if stage.is_command and stage.failed and _runs_others(stage)), None)
    if command is None:
        return
    texts = (command.captured.stderr, command.captured.stdout)
    if argv := next(filter(None, (_last_to_fail(captured_lines(text), command) for text in texts)), None):
        script = Stage(next(_ids), command.id, argv, cwd=command.cwd, streams=Streams(log=command.streams.log))
        script.captured, script.started, script.ended = copy.copy(command.captured), command.started, command.ended
        script.set_gave_up()
        stages.insert(0, script)


def _runs_others(command: Stage) -> bool:
    return is_shell(command.argv) or command.program in ("env", "srun") or has_trait(command.program, "delegates")


def _last_to_fail(lines: list[LogLine], command: Stage) -> list[str] | None:
    if not lines:
        return None
    last = lines[-1]
    if last.text.startswith(_AFTER_A_REFUSAL):
        last = next((line for line in reversed(lines[-_LONGEST_DIFF:]) if classify(line).role == "cause"), last)
    signer = last.program or ""
    if signer.endswith(tuple(_INTERPRETERS)) and signer != command.program and classify(last).role == "cause":
        return [_INTERPRETERS[signer[-3:]], last.text.partition(":")[0]]
    from kaldicheck.logs.python.captured import read_failures

    origin = read_failures(lines).at_the_end()
    if origin is None or origin.entry is None or not origin.program:
        return None
    given = [one.argv for line in parse_shell(shell_text(command.argv) or "") for one in line if one.argv]
    given += [command.argv[start:] for start in range(1, len(command.argv))]
    if argv := next((argv for argv in given if is_python_command(argv) and origin.starts_in(program_name(argv))), None):
        return argv
    return ["python", origin.entry.path if origin.entry.path.endswith(origin.program) else origin.program]


def _add_unseen_worker(launcher: Stage, stages: list[Stage]) -> None:
    from kaldicheck.logs.python.failures import unseen_worker

    if worker := unseen_worker(launcher, next(_ids)):
        worker.callers = (launcher, *launcher.callers)
        stages.append(worker)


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
        if stage.said.raised:
            _add_unseen_worker(stage, stages)
        for name, message in stage.said.not_started.items():
            if not any(other.program == name and not other.executed for other in stages):
                streams = Streams(stdout_pipe=next(_ids), log=stage.streams.log)
                missing = Stage(next(_ids), stage.id, [name], executed=False, streams=streams, outcome=Outcome(127))
                missing.cwd, missing.launcher, missing.said.messages = stage.cwd, stage.launcher, [message]
                missing.started = missing.ended = stage.started
                stages.append(missing)
