"""Starts the tracer for a job."""

import os
from collections.abc import Callable

from kaldicheck.host.supervisors import TRACER_NAME
from kaldicheck.supervise import procfs
from kaldicheck.supervise.capture import Capture
from kaldicheck.supervise.events import Sender
from kaldicheck.supervise.held_file import HeldFile
from kaldicheck.supervise.helper import Helper
from kaldicheck.supervise.job import Job
from kaldicheck.supervise.relay.protocol import RelayClient
from kaldicheck.supervise.tracer import ptrace


def start_tracing(
    job: Job, relay: RelayClient | None, held_file: HeldFile, pause_at_exec: bool, with_usage: bool
) -> Helper:
    """Raises OSError if this host does not let us trace."""

    def attach() -> Callable[[Sender], None]:
        ptrace.seize(job.pid)
        return follow

    def follow(sender: Sender) -> None:
        from kaldicheck.supervise.tracer.loop import Tracer  # here, it loads while the supervisor loads the rest
        from kaldicheck.supervise.tracer.recorder import Recorder

        Tracer(sender, Recorder(sender, Capture(relay), held_file, with_usage)).follow(job.pid, job.argv)

    return Helper(TRACER_NAME, attach, pause_at_exec, keep=relay.fds if relay else ())


def why_refused(error: OSError) -> str:
    if tracer := procfs.number(procfs.read("self", "status"), b"TracerPid"):
        return f"{os.fsdecode(procfs.read(tracer, 'comm')).strip() or 'a debugger'} already traces this process"
    scope = procfs.read("sys", "kernel/yama/ptrace_scope").strip()
    return f"kernel.yama.ptrace_scope is {scope.decode()}" if scope in (b"2", b"3") else f"ptrace: {error.strerror}"
