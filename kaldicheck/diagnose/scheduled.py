"""What a scheduler did with jobs, or failed to do, as findings."""

from kaldicheck import codes
from kaldicheck.cluster.lost_jobs import LostJobs
from kaldicheck.cluster.schedulers import Account, Cause, Submission
from kaldicheck.codes import Code
from kaldicheck.findings import Finding
from kaldicheck.stages import signal_name
from kaldicheck.units import counted

_SPLIT = "or split the work into more jobs"
_AGAIN = "run the step again"
_EXIT_100 = "exit_status of job start = 100"
_CAUSES: dict[Cause, tuple[Code, str, str]] = {
    "time": (codes.LIMIT_EXCEEDED, "ended the job at its time limit", f"ask for more time, {_SPLIT}"),
    "cpu-time": (codes.LIMIT_EXCEEDED, "ended the job at its limit on CPU time", f"ask for more, {_SPLIT}"),
    "memory": (codes.OUT_OF_MEMORY, "ended the job at its memory limit", f"ask for more memory, {_SPLIT}"),
    "some-limit": (
        codes.LIMIT_EXCEEDED,
        "ended the job at a limit on time or memory, and does not say which",
        "compare its usage with h_rt, h_cpu and h_vmem in `qconf -sq QUEUE`",
    ),
    "signal": (
        codes.KILLED,
        "names no limit that the job reached, but it died of {signal}",
        f"qdel leaves this trace, and so does a kill on the node; {_AGAIN}",
    ),
    "cancelled": (codes.KILLED, "says that the job was cancelled", _AGAIN),
    "node": (codes.KILLED, "says that the job's node failed", _AGAIN),
    "preempted": (codes.KILLED, "took the job off its node for another", _AGAIN),
}


def ended_by_scheduler(submission: Submission, account: Account) -> Finding:
    code, what, advice = _CAUSES[account.cause]
    what = what.format(signal=signal_name(account.signal) if account.signal else "a signal")
    finding = Finding(code, "error", f"{submission.scheduler} {what}", advice, job=account.task, confidence="certain")
    if account.limit:
        finding.message += f" ({account.limit})"
        finding.advice = f"raise {account.limit.partition('=')[0]}, {_SPLIT}"
    finding.evidence = [f"{' '.join(submission.accounting_command)}: {account.quote}"]
    return finding


def lost_by_queue(submission: Submission | None) -> Finding:
    message = "the job left the queue with no footer in its log, and its launcher gave up on it; nothing shows why"
    advice = "look for a time limit, a memory limit, a deletion or a node that went down"
    if submission:
        command = " ".join(submission.accounting_command)
        advice = f"`{command}` tells a limit from a deletion once it has the job's entry; `explain` asks it again"
    return Finding(codes.UNFINISHED, "error", message, advice, confidence="unsure")


def never_started(lost: LostJobs, queue_log: str) -> Finding:
    count, first = len(lost.not_started), lost.not_started[0]
    message = f"{counted(count, 'job')} left the queue without writing a log{', such as' if count > 1 else ':'} {first}"
    advice = f"a job that is deleted while it waits writes none; see {queue_log}, and {_AGAIN}"
    if lost.reason:
        message, advice = f"{message}. The scheduler had held it back: {lost.reason}", f"fix that, and {_AGAIN}"
    return Finding(codes.UNFINISHED, "error", message, advice, jobs=count, subject=queue_log)


def stuck(submission: Submission, reasons: dict[str, str], queue_log: str) -> Finding:
    """`reasons` are the scheduler's, by the log of each job in Eqw."""
    log, reason = next(iter(reasons.items()))
    which = f"{len(reasons):,} jobs, such as that of {log}," if len(reasons) > 1 else f"the job of {log}"
    if reason == _EXIT_100:
        reason += ", which is how queue.pl marks a job that was killed by SIGKILL"
    message = f"Grid Engine holds {which} in the error state Eqw, and the launcher will wait for ever: {reason}"
    advice = f"fix that, and `qmod -cj {submission.id}` starts it again; "
    advice += f"`qdel {submission.id}` gives up all jobs of this call, also those that still run"
    return Finding(codes.JOB_STUCK, "warning", message, advice, count=len(reasons), subject=queue_log)


def ran_unsupervised(logs: list[str], hosts: list[str], total: int) -> Finding:
    where = f" on {', '.join(hosts[:3])}{' and others' if hosts[3:] else ''}" if hosts else ""
    which = f"{len(logs):,} of {counted(total, 'job')} ran unsupervised{where}"
    message = f"{which}, so only their logs were read, such as {logs[0]}"
    advice = "install kaldicheck and its Python at the same path on every node; a command may have up to 128 KiB"
    return Finding(codes.SUPERVISION_LIMITED, "note", message, advice, kind="unsupervised-jobs", subject="some jobs")
