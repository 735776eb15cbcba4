"""Whether another kaldicheck already supervises this process."""

import os

from kaldicheck.host.supervisors import TRACER_NAME
from kaldicheck.supervise import procfs

SUPERVISOR_VARIABLE = "KALDICHECK_SUPERVISOR"  # under wrappers: the pid of the kaldicheck that started the command


def is_supervised() -> bool:
    tracer = procfs.number(procfs.read("self", "status"), b"TracerPid")
    if tracer and procfs.read(tracer, "comm").strip() == TRACER_NAME.encode():
        return True
    # A scheduler may carry the variable to a node, where it means nothing.
    supervisor = os.environ.get(SUPERVISOR_VARIABLE, "")
    return supervisor.isdecimal() and int(supervisor) in procfs.ancestors(os.getpid())
