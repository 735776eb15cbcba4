"""Wrappers see only some processes and no signals. What the stages printed fills in part of the rest."""

import itertools

from kaldicheck.kaldi.programs import shell_text
from kaldicheck.logs.transcript import infer_broken_pipe
from kaldicheck.stages import Outcome, Stage, Streams

_ids = itertools.count(-1, -1)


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
