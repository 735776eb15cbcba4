"""Judges the stages of a running command as they end."""

import contextlib
import os
import signal
from collections.abc import Collection

from kaldicheck import codes
from kaldicheck.diagnose.diagnoser import Diagnoser
from kaldicheck.diagnose.graph import Graph
from kaldicheck.diagnose.objectives import TRAINERS, Objectives
from kaldicheck.diagnose.views import stage_view
from kaldicheck.engine.file_evidence import FileEvidence, has_linear_objective
from kaldicheck.engine.read_back import ReadBack
from kaldicheck.findings import UNHEARD, UNHEARD_BY_CHOICE, Finding
from kaldicheck.kaldi.programs import SUBMITTERS
from kaldicheck.logs.captured import transcribe
from kaldicheck.logs.stages.unwrapped import add_unseen, add_unseen_script
from kaldicheck.stages import FirstRecord, Stage
from kaldicheck.supervise.excerpt import MAX_WARNING_BYTES, kaldi_warnings
from kaldicheck.supervise.observe import signature
from kaldicheck.supervise.open_stages import Batch
from kaldicheck.tables.peek import peek_record

_CHUNK = 1 << 20
_MAX_LOG_BYTES = 512 << 20
_SAME_END = 256
_CLOCK_SKEW = 0.5


class LiveDiagnosis:
    def __init__(self, max_loss: float, ignore: Collection[str], verify: bool) -> None:
        self._evidence = FileEvidence()
        self.diagnoser = Diagnoser(self._evidence, max_loss, ignore)
        self._objectives = Objectives(has_linear_objective)
        self.read_back = ReadBack() if verify else None
        self._max_loss = max_loss

    def batch(self, batch: Batch, sees_all: bool) -> Graph:
        """Without `sees_all`, as under wrappers, only some of the processes are in the batch."""
        for stage in batch.stages:
            if stage.captured.first_output and (record := peek_record(stage.captured.first_output)):
                stage.first_record = FirstRecord(record.key, record.dim)
            stage.captured.first_output = b""
            if stage.is_kaldi:
                self._evidence.note_program(stage)
                self._follow_objective(stage)
                _read_whole_log(stage)
        unheard = [stage for stage in batch.stages if _went_unheard(stage)]
        if not sees_all:
            add_unseen_script(batch.stages)
        transcribe(stage for stage in batch.stages if stage.failed or stage.is_kaldi)
        if not sees_all:
            add_unseen(batch.stages)
        for stage in batch.stages:
            unexplained = not sees_all and stage.failed and not self.diagnoser.has_error_since(stage.started)
            if stage.executed and (stage.program in SUBMITTERS or (stage.program == "run.pl" and unexplained)):
                self._read_logs(stage)
        graph = self.diagnoser.judge(batch.stages, batch.earlier)
        for stage in unheard:
            if stage.said.done is None and (stage.is_kaldi or self.diagnoser.is_blamed(stage)):
                self.diagnoser.add(_unheard_note(stage), stage.ended)
        if self.read_back:
            self.read_back.submit(batch.stages, graph)
        return graph

    def _follow_objective(self, stage: Stage) -> None:
        if stage.program in TRAINERS and not stage.failed:
            printed = os.fsdecode(stage.captured.stderr)
            if finding := self._objectives.add(stage.argv, stage.cwd, printed):
                finding.stage = stage_view(stage)
                self.diagnoser.add(finding, stage.ended)

    def _read_logs(self, launcher: Stage) -> None:
        """Of jobs that were out of sight, there are only the logs, and the records of `kaldicheck cmd`."""
        from kaldicheck.cluster.wrapping import unwrapped
        from kaldicheck.engine.finished_jobs import FinishedJobs
        from kaldicheck.kaldi.launchers import parse_call

        if not (call := parse_call(launcher.argv)):
            return
        if not call.is_local and not unwrapped(" ".join(call.words))[1]:
            message = f"the jobs that {call.launcher} submitted ran out of sight, so only their logs were read"
            advice = f'put "kaldicheck cmd" in front of {call.launcher} in cmd.sh to supervise them on their nodes'
            note = Finding(codes.SUPERVISION_LIMITED, "note", message, advice, kind="logs-only", subject=call.launcher)
            self.diagnoser.add(note, launcher.ended)
        finished = FinishedJobs(self._max_loss, directory=launcher.cwd)
        logs = [log for log in call.logs if _is_newer(os.path.join(launcher.cwd or "", log), launcher.started)]
        finished.read(logs)
        for finding in finished.findings():
            if launcher.failed or finding.code != codes.UNFINISHED:
                self.diagnoser.add(finding, launcher.ended, launcher)
        if self.read_back:
            self.read_back.submit_logs(launcher, [os.path.join(launcher.cwd or "", log) for log in logs])

    def collect_verified(self, wait: bool = False) -> None:
        if self.read_back:
            for when, finding in self.read_back.results(wait):
                self.diagnoser.add(finding, when)


def _is_newer(path: str, time: float) -> bool:
    found = signature(path)
    return found is not None and found[2] / 1e9 > time - _CLOCK_SKEW


def _went_unheard(stage: Stage) -> bool:
    """Of other programs than Kaldi's, what the script threw away is not missed."""
    is_of_interest = stage.is_kaldi or (stage.failed and not stage.streams.silenced)
    was_cut_off = stage.outcome.signal == signal.SIGKILL or stage.signals.broken_pipe is not None
    return is_of_interest and not (stage.captured.heard_all or was_cut_off)


def _unheard_note(stage: Stage) -> Finding:
    risk = "records that it left out may have gone uncounted" if stage.is_kaldi else "it may have said why it failed"
    message = f"not all that {stage.program} printed was heard, so {risk}"
    note = Finding(codes.SUPERVISION_LIMITED, "note", message, "send its output to a file", subject=stage.program)
    note.kind = UNHEARD_BY_CHOICE if stage.streams.silenced else UNHEARD
    return note


def _read_whole_log(stage: Stage) -> None:
    """The supervisor keeps only the two ends of a long log. The warnings that name lost records are in between."""
    captured = stage.captured
    start, end = captured.log_span or (0, 0)
    if not captured.shared_with or len(captured.stderr) >= end - start:
        return
    own, captured.heard_all = kaldi_warnings(stage.program), False
    with contextlib.suppress(OSError), open(captured.shared_with, "rb") as log:
        is_unchanged = os.pread(log.fileno(), _SAME_END, end - _SAME_END) == captured.stderr[-_SAME_END:]
        if not is_unchanged or end - start > _MAX_LOG_BYTES:
            return
        log.seek(start)
        found = bytearray()
        while log.tell() < end and len(found) < MAX_WARNING_BYTES:
            chunk = log.read(min(_CHUNK, end - log.tell()))
            if not chunk:
                return
            found += b"".join(own.findall(chunk + (log.readline(_CHUNK) if log.tell() < end else b"")))
        captured.heard_all = log.tell() >= end
        captured.stderr = bytes(found) + (own.sub(b"", captured.stderr) if captured.heard_all else captured.stderr)
