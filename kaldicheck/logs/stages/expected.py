"""The stages that a command line stands for, with the commands inside Kaldi's specifiers, joined by their pipes."""

import re
from collections.abc import Iterator

from kaldicheck.kaldi.shell import Pipeline, ShellCommand, parse_shell
from kaldicheck.stages import Stage, Streams

_INNER_COMMAND = re.compile(
    r"(?:--[\w-]+=)?(?:(?:ark|scp|[a-z]{1,3},)[a-z,]*:)?(?:\s*\|(?P<sink>.+)|(?P<source>.+)\|)", re.DOTALL
)
_BUILT_IN = frozenset({"exit", "cd", "set", "export", ".", "source", "trap", "ulimit", "wait", "for", ":"})
_MAX_NESTING = 8
_MAX_STAGES_A_TEXT = 400


class ExpectedStages:
    def __init__(self, ids: Iterator[int], log: str) -> None:
        self.stages: list[Stage] = []
        self.last_of: dict[int, Stage] = {}  # for a shell with one pipeline: the stage whose status it takes
        self.files: dict[int, dict[str, str]] = {}  # what each stage's streams were redirected to
        self._ids = ids
        self._log = log
        self._room = 0

    def new_pipe(self) -> int:
        return next(self._ids)

    def add(self, argv: list[str], parent: Stage | None) -> Stage:
        """A stage, with the commands in its arguments."""
        self._room = _MAX_STAGES_A_TEXT
        return self._stage(argv, parent, 0)

    def add_shell(self, argv: list[str], text: str, parent: Stage | None) -> Stage:
        self._room = _MAX_STAGES_A_TEXT
        shell = self._stage(argv, parent, 0)
        self._fill(shell, parse_shell(text), 0)
        return shell

    def add_opened(self, name: str, parent: Stage) -> Stage | None:
        """The shell that Kaldi starts for a name such as "gunzip -c a.gz |"."""
        self._room = _MAX_STAGES_A_TEXT
        return self._opened(name, parent, 0)

    def join(self, writer: Stage, reader: Stage) -> None:
        pipe = self.new_pipe()
        writer.streams = writer.streams._replace(stdout_pipe=pipe)
        reader.streams = reader.streams._replace(stdin_pipe=pipe)

    def _stage(self, argv: list[str], parent: Stage | None, depth: int) -> Stage:
        if argv[0].endswith(".sh"):
            argv = ["bash", *argv]
        stage = Stage(next(self._ids), parent.id if parent else None, argv, streams=Streams(log=self._log))
        self.stages.append(stage)
        self._room -= 1
        for word in argv[1:] if stage.is_kaldi and depth < _MAX_NESTING else ():
            if "|" in word:
                self._opened(word, stage, depth + 1)
        return stage

    def _opened(self, name: str, parent: Stage, depth: int) -> Stage | None:
        match = _INNER_COMMAND.fullmatch(name.strip())
        if not match or self._room <= 0:
            return None
        shell = self._stage(["sh", "-c", (match["source"] or match["sink"]).strip()], parent, depth)
        if match["source"]:
            shell.streams = Streams(stdout_pipe=self.new_pipe(), log=self._log)
        else:
            shell.streams = Streams(stdin_pipe=self.new_pipe(), log=self._log)
        self._fill(shell, parse_shell(shell.argv[2]), depth)
        return shell

    def _fill(self, shell: Stage, pipelines: list[Pipeline], depth: int) -> None:
        leaves = pipelines and pipelines[-1][0].argv[:1] in (["exit"], ["wait"])
        pipelines = [line for line in pipelines if not _BUILT_IN.intersection(line[0].argv[:1]) or line[1:]]
        for pipeline in pipelines:
            stdin = shell.streams.stdin_pipe
            for command in pipeline:
                if self._room <= 0:
                    return
                stdout = shell.streams.stdout_pipe if command is pipeline[-1] else self.new_pipe()
                stage = self._command(command, shell, stdin, stdout, depth)
                stdin = stdout
            if len(pipelines) == 1 and not leaves:
                self.last_of[shell.id] = stage

    def _command(self, command: ShellCommand, shell: Stage, stdin: int | None, stdout: int | None, depth: int) -> Stage:
        stage = self._stage(command.argv or shell.argv[:1], shell, depth)
        files = self.files[stage.id] = command.redirected
        stage.streams = Streams(
            stdin_pipe=None if "<" in files else stdin,
            stdout_pipe=None if ">" in files else stdout,
            argument_pipes=tuple(self.new_pipe() for _ in command.feeders),
            stdout_file=files.get(">"),
            log=self._log,
            silenced=files.get("2>") == "/dev/null",
        )
        if command.group:
            stage.executed = False
            self._fill(stage, command.group, depth)
        for pipelines, pipe in zip(command.feeders, stage.streams.argument_pipes, strict=True):
            feeder = self._stage(shell.argv[:1], shell, depth)
            feeder.executed, feeder.streams = False, Streams(stdout_pipe=pipe, log=self._log)
            self._fill(feeder, pipelines, depth)
        return stage
