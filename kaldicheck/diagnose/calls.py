"""The scripts above a stage, and what their text says about the calls that led to it."""

import os

from kaldicheck import codes
from kaldicheck.diagnose.evidence import Evidence
from kaldicheck.findings import Finding
from kaldicheck.kaldi.programs import LAUNCHERS, is_shell, shell_text
from kaldicheck.kaldi.script_calls import OnFailure, ScriptCall, find_call
from kaldicheck.kaldi.scripts import script_arguments, script_path
from kaldicheck.kaldi.training_loops import (
    ITERATION_MODELS,
    iteration_in_driver,
    iteration_in_script,
    option_passed_as_stage,
)
from kaldicheck.stages import Stage

_MAX_REMEMBERED = 1000
# The fix of any other fault may change what the earlier iterations were trained on.
_OF_THE_HOST = (
    *(codes.KILLED, codes.CRASHED, codes.OUT_OF_MEMORY, codes.LIMIT_EXCEEDED, codes.COMMAND_NOT_FOUND),
    *(codes.LIBRARY_MISSING, codes.DISK_FULL, codes.TMP_FULL, codes.INODES_FULL, codes.WRITE_FAILED),
    *(codes.READ_ONLY, codes.PERMISSION_DENIED),
)


def is_script(stage: Stage) -> bool:
    return stage.executed and not stage.is_kaldi and script_path(stage.argv) is not None


def _shown(script: str, cwd: str | None) -> str:
    """One that was found on PATH has an absolute name."""
    return os.path.relpath(script, cwd) if cwd and script.startswith(cwd.rstrip("/") + "/") else script


def text_of(caller: Stage, below: Stage, evidence: Evidence) -> str | None:
    """A script's own working directory is not recorded, but is nearly always that of a stage near it."""
    if not is_shell(caller.argv) or not (script := script_path(caller.argv)):
        return shell_text(caller.argv)
    places = dict.fromkeys(stage.cwd for stage in (caller, below, *below.callers) if stage.cwd)
    return next(filter(None, (evidence.small_text(script, cwd) for cwd in places)), None)


class Calls:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._found: dict[int, ScriptCall | None] = {}

    def text_of(self, caller: Stage, below: Stage) -> str | None:
        return text_of(caller, below, self._evidence)

    def above(self, stage: Stage) -> list[tuple[Stage, Stage, ScriptCall | None]]:
        """Each callee with its caller and the call, from this stage outwards."""
        pairs = zip((stage, *stage.callers), stage.callers, strict=False)
        return [(callee, caller, self._call(callee, caller, stage)) for callee, caller in pairs]

    def on_failure(self, stage: Stage) -> OnFailure | None:
        call = self._own_call(stage)
        return call.on_failure if call else None

    def is_repeated(self, stage: Stage) -> bool:
        call = self._own_call(stage)
        return bool(call and call.is_repeated)

    def add_chain(self, finding: Finding, stage: Stage) -> None:
        scripts = [s for s in (*reversed(stage.callers), stage) if is_script(s) and s.program not in LAUNCHERS]
        finding.scripts = [_shown(script_path(script.argv) or script.program, stage.cwd) for script in scripts]
        if finding.severity != "error" or finding.made_earlier:
            return
        if finding.code in _OF_THE_HOST:
            finding.resume_training = self._resume_training(scripts[::-1], stage)
        for _, caller, call in reversed(self.above(stage)):
            if call and call.stage is not None:
                finding.resume_script, finding.resume_stage = script_path(caller.argv), call.stage
                return
        if finding.resume_training[1:2] == ["--stage"]:
            finding.resume_script, finding.resume_stage = finding.resume_training[0], int(finding.resume_training[2])

    def _resume_training(self, scripts: list[Stage], stage: Stage) -> list[str]:
        """A script, an option and its value. `scripts` are those above the stage, nearest first."""
        launchers = (one for one in (stage, *stage.callers) if one.program in LAUNCHERS)
        log = next((word for launcher in launchers for word in launcher.argv if word.endswith(".log")), "")
        for trainer, caller in zip(scripts if log else [], [*scripts[1:], None], strict=False):
            iteration = iteration_in_driver(trainer.program, log)
            if iteration is None:
                iteration = iteration_in_script(self.text_of(trainer, stage) or "", log)
            models = (f"{os.path.dirname(os.path.dirname(log))}/{iteration}.{suffix}" for suffix in ITERATION_MODELS)
            if iteration is not None and any(self._evidence.can_read(path, stage.cwd) == "fine" for path in models):
                option = caller and option_passed_as_stage(self.text_of(caller, stage) or "", trainer.program)
                script = caller if caller and option else trainer
                return [script_path(script.argv) or script.program, option or "--stage", str(iteration)]
        return []

    def _own_call(self, stage: Stage) -> ScriptCall | None:
        return self._call(stage, stage.callers[0], stage) if stage.callers else None

    def _call(self, callee: Stage, caller: Stage, below: Stage) -> ScriptCall | None:
        if callee.id not in self._found:
            if len(self._found) >= _MAX_REMEMBERED:
                self._found.clear()
            text = self.text_of(caller, below) if callee.executed else None
            self._found[callee.id] = find_call(text, callee.program, script_arguments(callee.argv)) if text else None
        return self._found[callee.id]
