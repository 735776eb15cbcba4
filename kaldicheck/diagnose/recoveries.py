"""Errors that a script got over: it tried again with success, fixed the directory, or tested for the failure."""

import dataclasses
import os
from collections import defaultdict
from collections.abc import Hashable

from kaldicheck.diagnose.calls import Calls, is_script
from kaldicheck.findings import Finding, MergedFindings
from kaldicheck.kaldi.programs import LAUNCHERS
from kaldicheck.kaldi.script_calls import changes_directory
from kaldicheck.kaldi.scripts import DATA_FIXER, DATA_VALIDATOR, RETRIER, script_path
from kaldicheck.stages import Stage

_MAX_CASES = 1000


class Recoveries:
    """One finding may stand for the failures of many stages. It is got over only when each of them is."""

    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._sources: dict[int, Stage] = {}
        self._cases: dict[Hashable, set[int | None]] = defaultdict(set)  # by likeness; None cannot be got over
        self._inside: dict[int, set[int]] = defaultdict(set)  # the cases under each stage that has not ended
        self._awaiting: dict[Hashable, set[int]] = defaultdict(set)  # the cases that each call's success would end
        self._repeated: set[int] = set()
        self._handled: set[int] = set()
        self._held: dict[int, list[tuple[Hashable, Finding]]] = defaultdict(list)
        self._command_succeeded = False

    def note_error(self, likeness: Hashable, source: Stage | None) -> None:
        if source is None or not source.callers or len(self._sources) >= _MAX_CASES:
            self._cases[likeness].add(None)
            return
        self._sources[source.id] = source
        self._cases[likeness].add(source.id)
        for stage in (source, *source.callers):
            self._inside[stage.id].add(source.id)

    def holds_back(self, finding: Finding, likeness: Hashable, source: Stage | None) -> bool:
        """Keep an error from being announced, and from ending the job, while a script is ready for it."""
        if source is None or finding.severity != "error" or not (ready := self.ready_for(source)):
            return False
        self._held[ready.id].append((likeness, finding))
        return True

    def ready_for(self, source: Stage) -> Stage | None:
        """The stage whose end will show whether a script got over a failure of `source`."""
        for callee, caller, call in reversed(self._calls.above(source)):
            if caller.program == RETRIER or self._is_fixed_later(source, caller):
                return caller
            if call and call.on_failure == "handled" and _is_step(callee):
                return callee
        return None

    def note_end(self, stage: Stage) -> list[Finding]:
        """Returns the errors that were held back for this stage in vain."""
        cases = self._inside.pop(stage.id, set())
        if stage.is_command:
            self._command_succeeded = not stage.failed
        elif stage.failed and cases and self._may_be_tried_again(stage):
            self._note_failed_call(stage, cases)
        elif not stage.failed and self._awaiting and stage.callers and (is_script(stage) or stage.is_kaldi):
            self._repeated |= self._awaiting.pop(self._call_key(stage), set())
            if stage.program == DATA_FIXER:
                self._repeated |= self._awaiting.pop(_directory_key(stage), set())
        got_over = self._repeated | self._handled
        return [finding for key, finding in self._held.pop(stage.id, []) if not self._cases[key] <= got_over]

    def applied(self, findings: MergedFindings) -> list[Finding]:
        """The findings, with notes in place of the errors that were got over."""
        repeated = {id(findings.get(key)) for key, cases in self._cases.items() if cases <= self._repeated}
        tested = {id(findings.get(k)) for k, cases in self._cases.items() if cases <= self._repeated | self._handled}
        found = findings.in_order()
        # What a script tested for may still be the cause of what went wrong afterwards.
        ended_well = self._command_succeeded and all(id(f) in tested for f in found if f.severity == "error")
        remarks = dict.fromkeys(tested if ended_well else (), "the script allowed for this failure, and went on")
        remarks |= dict.fromkeys(repeated, "a later call got over this")
        return [_as_note(finding, remarks[id(finding)]) if id(finding) in remarks else finding for finding in found]

    def _may_be_tried_again(self, stage: Stage) -> bool:
        """Other loops may give a Kaldi program other data each time, under the same name."""
        return self._calls.is_repeated(stage) if stage.is_kaldi else bool(stage.callers) and is_script(stage)

    def _note_failed_call(self, stage: Stage, cases: set[int]) -> None:
        self._awaiting[self._call_key(stage)] |= cases
        if _is_step(stage) and self._calls.on_failure(stage) == "handled":
            self._handled |= cases
        for case in cases:
            source = self._sources[case]
            if source.program == DATA_VALIDATOR and _validates_last(source):
                self._awaiting[_directory_key(source)].add(case)

    def _call_key(self, stage: Stage) -> Hashable:
        """Of a script that succeeds, only a launcher's working directory is known."""
        if stage.program in LAUNCHERS:
            return stage.cwd, tuple(stage.argv)
        if stage.is_kaldi:
            return stage.callers[0].id, stage.cwd, tuple(stage.argv), stage.stdin_file, stage.streams.stdout_file
        text = self._calls.text_of(stage.callers[0], stage)
        return stage.id if text is None or changes_directory(text) else (stage.callers[0].id, tuple(stage.argv))

    def _is_fixed_later(self, source: Stage, caller: Stage) -> bool:
        if source.program != DATA_VALIDATOR or not _validates_last(source):
            return False
        return DATA_FIXER in (self._calls.text_of(caller, source) or "")


def _is_step(stage: Stage) -> bool:
    return is_script(stage) and stage.program not in LAUNCHERS


def _validates_last(validator: Stage) -> bool:
    """The scripts of steps/ validate before they work, so a later fix leaves their work undone."""
    return "steps/" not in (script_path(validator.callers[0].argv) or "")


def _directory_key(stage: Stage) -> Hashable:
    return DATA_FIXER, os.path.normpath(stage.argv[-1])


def _as_note(finding: Finding, remark: str) -> Finding:
    message = f"{finding.message}; {remark}"
    return dataclasses.replace(
        finding,
        severity="note",
        message=message,
        advice=None,
        resume_script=None,
        resume_stage=None,
        resume_training=[],
    )
