"""Watches one supervised command: passes its stages to the diagnosis, looks out for stalls, and tells the news."""

import time
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Literal, NamedTuple

from kaldicheck import codes
from kaldicheck.findings import NO_MESSAGE, Finding, Report, StageView
from kaldicheck.health.space_watch import space_warnings
from kaldicheck.host.environ import original_environ
from kaldicheck.kaldi.programs import SUBMITTERS
from kaldicheck.kaldi.scripts import script_path
from kaldicheck.kaldi.word_mappers import WORD_MAPPERS
from kaldicheck.stages import Stage, signal_name
from kaldicheck.supervise.open_stages import Batch
from kaldicheck.supervise.session import Session, internal_error
from kaldicheck.supervise.setup import Supervisor
from kaldicheck.supervise.signals import SignalState

if TYPE_CHECKING:
    from kaldicheck.engine.live_diagnosis import LiveDiagnosis
    from kaldicheck.engine.polling import Poller

# A command that ends within this time after a failure gets one report, and no announcement before it.
_ANNOUNCE_AFTER = 1.0
# Failures this long before and after Ctrl-C or SIGTERM are its doing.
_INTERRUPTION = (0.2, 10.0)
_ALWAYS_JUDGED = {*SUBMITTERS, *WORD_MAPPERS}


class Settings(NamedTuple):
    max_loss: float = 5.0
    ignore: Collection[str] = ()
    verify: bool = True
    fail_fast: bool = False
    stall: float = 600.0
    kill_stalled: bool = False
    on_finding: Callable[[Finding], None] | None = None
    on_pipeline: Callable[[list[StageView]], None] | None = None
    on_tick: Callable[[], None] | None = None
    relay: bool = True


class LiveRun:
    def __init__(self, argv: list[str], settings: Settings) -> None:
        self.session = Session(argv, self, settings.fail_fast, with_usage=bool(settings.on_pipeline))
        self._settings = settings
        self.news: list[Finding] = []  # the errors and warnings so far, before their counts are final
        self._notes: list[Finding] = []  # about the host and the supervision
        self._to_announce: list[tuple[float, Finding]] = []
        self._stopped_for: Literal["fail-fast", "stalled"] | None = None
        # Both load much that a short, healthy command never needs.
        self._diagnosis: LiveDiagnosis | None = None
        self._poller: Poller | None = None

    def run(self, supervisor: Supervisor, on_start: Callable[[], None] | None) -> Report:
        with SignalState() as signals:
            for warning in space_warnings([".", "/tmp"]):
                self.note(warning)
            self.session.start(original_environ(), signals, supervisor, self._settings.relay)
            try:
                if on_start:
                    on_start()
            finally:
                self.session.wait()
            return self.report()

    def note(self, finding: Finding) -> None:
        program = finding.stage.program if finding.stage else None
        ignored = finding.code in self._settings.ignore or program in self._settings.ignore
        if ignored or finding in self._notes:
            return
        self._notes.append(finding)
        if finding.severity != "note":
            self.news.append(finding)
        if self._settings.on_finding:
            self._settings.on_finding(finding)

    def batch(self, batch: Batch) -> None:
        telling = any(stage.failed or stage.is_kaldi or stage.program in _ALWAYS_JUDGED for stage in batch.stages)
        if self._diagnosis and not telling:  # a script that succeeds may be the second try of one that failed
            telling = any(stage.is_command or script_path(stage.argv) for stage in batch.stages if stage.executed)
        if not (telling or self._settings.on_pipeline) or any(map(self._was_interrupted, batch.stages)):
            return
        if self._diagnosis is None:
            from kaldicheck.engine.live_diagnosis import LiveDiagnosis

            self._diagnosis = LiveDiagnosis(self._settings.max_loss, self._settings.ignore, self._settings.verify)
        graph = self._diagnosis.batch(batch, sees_all=self.session.supervisor == "trace")
        if self._settings.on_pipeline:
            from kaldicheck.diagnose.views import pipelines

            for pipeline in pipelines(batch.stages, graph):
                self._settings.on_pipeline(pipeline)
        self._take_news(self._diagnosis)

    def tick(self) -> None:
        if self._diagnosis:
            self._diagnosis.collect_verified()
            self._take_news(self._diagnosis)
        if self.session.command.ended or self._stopped_for:
            return
        if self._settings.on_tick:
            self._settings.on_tick()
        while self._to_announce and self._to_announce[0][0] < time.monotonic() and self._settings.on_finding:
            self._settings.on_finding(self._to_announce.pop(0)[1])
        if self._poller is None:
            from kaldicheck.engine.polling import Poller

            self._poller = Poller(self._settings.stall, self._notes)
        for finding in self._poller.poll(self.session):
            fatal = finding.code == codes.STALLED and self._settings.kill_stalled
            finding.severity = "error" if fatal else finding.severity
            self.note(finding)
            if fatal and finding in self._notes:
                self._stop("stalled")

    def _take_news(self, diagnosis: "LiveDiagnosis") -> None:
        for finding in diagnosis.diagnoser.take_news():
            if finding.severity != "note":
                self.news.append(finding)
            if finding.severity == "error" and self._settings.fail_fast:
                self._stop("fail-fast")
            elif finding.severity == "error" or (finding.severity == "note" and finding.evidence):
                self._to_announce.append((time.monotonic() + _ANNOUNCE_AFTER, finding))

    def _stop(self, reason: Literal["fail-fast", "stalled"]) -> None:
        if not self._stopped_for and any(stage.is_command for stage in self.session.open_stages.live_stages()):
            self._stopped_for = reason
            self.session.end_job()

    def _was_interrupted(self, stage: Stage) -> bool:
        if self.session.ending_since is not None and stage.ended >= self.session.ending_since:
            return True
        if not stage.failed or not (interruption := self.session.job.signals.interrupted):
            return False
        return -_INTERRUPTION[0] < stage.ended - interruption[1] < _INTERRUPTION[1]

    def report(self) -> Report:
        """Call this once the session is over."""
        findings, pipes = [], []
        try:
            if self._diagnosis:
                self._diagnosis.collect_verified(wait=not self.session.job.signals.interrupted)
                findings, pipes = self._diagnosis.diagnoser.findings(), self._diagnosis.diagnoser.pipes
        except Exception as error:
            self.note(internal_error(error))
        command = self.session.command
        findings += self._notes
        if command.failed and not any(finding.severity == "error" for finding in findings):
            findings += self._bare_failure(command)
        facts = {
            "command": self.session.argv,
            "exit_code": command.outcome.exit_code,
            "signal": command.outcome.signal,
            "interrupted": self._was_interrupted(command) and not self._stopped_for,
            "stopped_for": self._stopped_for,
            "seconds": round(command.ended - command.started, 3),
            "supervisor": self.session.supervisor,
            "processes": self.session.processes,
        }
        return Report(findings, pipes=pipes, facts=facts)

    def _bare_failure(self, command: Stage) -> list[Finding]:
        """Whatever else went wrong, a failed command never gets a clean report unless the user asked for that."""
        view = StageView(command.program, command.argv, status=command.status_text)
        if self._was_interrupted(command) and self.session.job.signals.interrupted:
            message = f"the command was interrupted by {signal_name(self.session.job.signals.interrupted[0])}"
            return [Finding(codes.KILLED, "error", message, stage=view)]
        if self._diagnosis and self._diagnosis.diagnoser.ignored_an_error:
            return []
        message = f"{command.program} failed ({command.status_text})"
        return [Finding(codes.STAGE_FAILED, "error", message, stage=view, kind=NO_MESSAGE)]
