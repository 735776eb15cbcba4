"""Where and for how long a check may look, and how it asks Kaldi's own programs."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass, field
from typing import NamedTuple

from kaldicheck import codes
from kaldicheck.findings import MAX_LISTED_KEYS, PASSED_OVER, Finding
from kaldicheck.host.environ import original_environ

_KALDI_ERROR = re.compile(r"^(?:ERROR|ASSERTION_FAILED|FATAL)(?: \(\S+\)|:) (.*)", re.MULTILINE)
_NO_PLAIN_FILE = re.compile(r"\||(?:\s|\]|:\d+)$")
_LONGEST_COMPLAINT = 200
_BASE_MEMORY = 2 << 30
# Statuses that speak of the program or the host, not of its input.
_NO_VERDICT = {
    126: "cannot be run",
    127: "cannot be run (a library or interpreter is missing)",
    **dict.fromkeys((-1, -2, -9, -15, -24), "was killed"),
    -4: "was built for another processor",
}


class Answer(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def complaint(self) -> str:
        """The program's first error line, or else its last words."""
        match = _KALDI_ERROR.search(self.err)
        return (match[1] if match else self.err.strip().rpartition("\n")[2]).strip()[:_LONGEST_COMPLAINT]


@dataclass
class Context:
    cwd: str | None = None  # relative paths start here
    environ: dict[str, str] = field(default_factory=original_environ)  # its PATH finds Kaldi's programs
    deadline: float | None = None  # of the whole check, by time.monotonic
    timeout: float = 60  # for each program
    toolkit: str | None = None  # the value of --for
    quick: bool = False
    run_commands: bool = False  # those of scp files, and any recipe's path.sh and cmd.sh
    sources_own_recipe: bool = False  # without that: those of the user's own recipe in the working directory
    _left_out: dict[tuple[str, str | None], list[str]] = field(default_factory=dict)

    def resolve(self, path: str) -> str:
        return os.path.join(self.cwd, path) if self.cwd else path

    def exists(self, path: str) -> bool:
        """A dead link counts, so that its checker can name it."""
        return os.path.lexists(self.resolve(path))

    def out_of_time(self, path: str) -> bool:
        """Whether the deadline has passed. If so, `path` is noted as not checked in full."""
        late = self.deadline is not None and time.monotonic() >= self.deadline
        if late:
            self.leave_out(path, "time ran out")
        return late

    def samples(self, path: str, part: str) -> bool:
        """Whether to read only this part of a large file, as --quick and a deadline ask. If so, that is noted."""
        if self.quick:
            self.leave_out(path, f"--quick reads only {part}", PASSED_OVER)
        elif self.deadline is not None:
            self.leave_out(path, f"there is time only for {part}")
        return self.quick or self.deadline is not None

    def which(self, program: str) -> str | None:
        directories = self.environ.get("PATH", os.defpath).split(os.pathsep)
        found = shutil.which(program, path=os.pathsep.join(map(self.resolve, directories)))
        return found and os.path.abspath(found)

    def ask(self, program: str, *arguments: str, about: str, feed: str = "") -> Answer | None:
        """Run a program on the file `about`. None, with a note, if it could give no verdict on that file.

        An argument that equals `about` is spelled so that Kaldi takes it for a plain file, never for a command.
        """
        if self.out_of_time(about):
            return None
        executable = self.which(program)
        if not executable:
            self.leave_out(about, f"{program} is not on PATH")
            return None
        try:
            with contextlib.ExitStack() as cleanup:
                subject = os.open(self.resolve(about), os.O_PATH)
                cleanup.callback(os.close, subject)
                name = f"/dev/fd/{subject}" if _NO_PLAIN_FILE.search(about) else os.path.join(".", about)
                command = [executable, *(name if word == about else word for word in arguments)]
                answer = self._run(command, feed, subject)
        except subprocess.TimeoutExpired:
            reason = "took too long"
        except OSError as error:
            reason = f"cannot be run ({error.strerror})"
        else:
            if answer.status not in _NO_VERDICT:
                return answer
            reason = _NO_VERDICT[answer.status]
        self.leave_out(about, f"{program} {reason}")
        return None

    def _run(self, command: list[str], feed: str, subject: int) -> Answer:
        seconds = self.timeout if self.deadline is None else min(self.timeout, self.deadline - time.monotonic())
        pipe = subprocess.PIPE
        # Kaldi allocates whatever size a damaged file declares, and a crash must leave no core in the user's directory.
        memory = _BASE_MEMORY + 8 * os.fstat(subject).st_size
        limits = f'ulimit -c 0; ulimit -d {memory >> 10} 2>/dev/null; exec "$@"'
        environ = self.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
        with subprocess.Popen(
            ["/bin/sh", "-c", limits, "sh", *command],
            cwd=self.cwd,
            env=environ,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            pass_fds=[subject],
            start_new_session=True,  # so that all of a wrapper script can be ended
        ) as process:
            try:
                out, err = process.communicate(os.fsencode(feed), seconds)
            except BaseException:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise
        return Answer(process.returncode, os.fsdecode(out), os.fsdecode(err))

    def leave_out(self, path: str, reason: str, kind: str | None = None) -> None:
        paths = self._left_out.setdefault((reason, kind), [])
        if path not in paths:
            paths.append(path)

    def notes(self) -> list[Finding]:
        """What was left out: one note for each reason."""
        notes = []
        for (reason, kind), paths in self._left_out.items():
            subject = f"{paths[0]} was" if len(paths) == 1 else f"{paths[0]} and {len(paths) - 1:,} more were"
            note = Finding(codes.UNCHECKED, "note", f"{subject} not checked in full: {reason}", path=paths[0])
            note.kind, note.count, note.evidence = kind, len(paths), paths[1:MAX_LISTED_KEYS]
            notes.append(note)
        return notes
