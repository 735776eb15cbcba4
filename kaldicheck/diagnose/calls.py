"""The scripts above a stage, and what their text says about the calls that led to it."""

import os

from kaldicheck.diagnose.evidence import Evidence
from kaldicheck.findings import Finding
from kaldicheck.kaldi.programs import LAUNCHERS, is_shell, shell_text
from kaldicheck.kaldi.script_calls import OnFailure, ScriptCall, find_call
from kaldicheck.kaldi.scripts import script_arguments, script_path
from kaldicheck.stages import Stage

_MAX_REMEMBERED = 1000


def is_script(stage: Stage) -> bool:
    return stage.executed and not stage.is_kaldi and script_path(stage.argv) is not None


def _shown(script: str, cwd: str | None) -> str:
    """One that was found on PATH has an absolute name."""
    return os.path.relpath(script, cwd) if cwd and script.startswith(cwd.rstrip("/") + "/") else script


class Calls:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._found: dict[int, ScriptCall | None] = {}

    def text_of(self, caller: Stage, below: Stage) -> str | None:
        """A script's own working directory is not recorded, but is nearly always that of a stage near it."""
        if not is_shell(caller.argv) or not (script := script_path(caller.argv)):
            return shell_text(caller.argv)
        places = dict.fromkeys(stage.cwd for stage in (caller, below, *below.callers) if stage.cwd)
        return next(filter(None, (self._evidence.small_text(script, cwd) for cwd in places)), None)

    def above(self, stage: Stage) -> list[tuple[Stage, Stage, ScriptCall | None]]:
        """Each callee with its caller and the call, from this stage outwards."""
        pairs = zip((stage, *stage.callers), stage.callers, strict=False)
        return [(callee, caller, self._call(callee, caller, stage)) for callee, caller in pairs]

    def on_failure(self, stage: Stage) -> OnFailure | None:
        call = self._call(stage, stage.callers[0], stage) if stage.callers else None
        return call.on_failure if call else None

    def add_chain(self, finding: Finding, stage: Stage) -> None:
        scripts = [s for s in (*reversed(stage.callers), stage) if is_script(s) and s.program not in LAUNCHERS]
        finding.scripts = [_shown(script_path(script.argv) or script.program, stage.cwd) for script in scripts]
        if finding.severity != "error" or finding.made_earlier:
            return
        for _, caller, call in reversed(self.above(stage)):
            if call and call.stage is not None:
                finding.resume_script, finding.resume_stage = script_path(caller.argv), call.stage
                return

    def _call(self, callee: Stage, caller: Stage, below: Stage) -> ScriptCall | None:
        if callee.id not in self._found:
            if len(self._found) >= _MAX_REMEMBERED:
                self._found.clear()
            text = self.text_of(caller, below) if callee.executed else None
            self._found[callee.id] = find_call(text, callee.program, script_arguments(callee.argv)) if text else None
        return self._found[callee.id]
