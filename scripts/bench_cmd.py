"""What `kaldicheck cmd` costs: beside `kaldicheck run`, for each call of a launcher, and for each job."""

import resource
import statistics
import subprocess
import sys
import time
from typing import NamedTuple

import click
import psutil

_MANY_JOBS = 11
_CMD = ["kaldicheck", "cmd"]
_SETTLE_SECONDS = 4.0  # by then both sides have loaded all that a long, healthy job needs


class Cost(NamedTuple):
    wall: float
    cpu: float


def measure(command: list[str]) -> Cost:
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, capture_output=True)
    after, wall = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter() - start
    return Cost(wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def print_times(launcher: str, rounds: int) -> None:
    one = [launcher, "log/one.log", "true"]
    many = [launcher, "--max-jobs-run", "1", f"JOB=1:{_MANY_JOBS}", "log/JOB.log", "true"]
    commands = [["kaldicheck", "run", "true"], [*_CMD, *one], one, [*_CMD, *many], many]
    costs = [[measure(command) for command in commands] for _ in range(rounds + 1)][1:]  # the first warms the cache
    for place, clock in enumerate(Cost._fields):
        ratios, for_a_job, for_a_call = [], [], []
        for run, cmd_one, bare_one, cmd_many, bare_many in ([cost[place] for cost in found] for found in costs):
            ratios.append(cmd_one / run)
            for_a_job.append(((cmd_many - bare_many) - (cmd_one - bare_one)) / (_MANY_JOBS - 1))
            for_a_call.append(cmd_one - bare_one - for_a_job[-1])
        ratio = f"{statistics.median(ratios):.2f}x ({min(ratios):.2f}-{max(ratios):.2f}) of `kaldicheck run true`"
        job, call = statistics.median(for_a_job) * 1000, statistics.median(for_a_call) * 1000
        click.echo(f"{'cmd':13}{clock + ' time':21}{ratio}; adds {call:.0f} ms a call and {job:.0f} ms a job")


def print_memory(launcher: str) -> None:
    """As PSS, which shares out the pages that processes have in common."""
    with psutil.Popen([*_CMD, launcher, "log/memory.log", "sleep", str(_SETTLE_SECONDS + 2)]) as submitter:
        time.sleep(_SETTLE_SECONDS)
        on_the_node = [process for process in submitter.children(recursive=True) if process.exe() == submitter.exe()]
        node = sum(process.memory_full_info().pss for process in on_the_node)
        call = submitter.memory_full_info().pss
    click.echo(f"{'cmd':13}{'memory':21}{call / 1e6:.0f} MB a call and {node / 1e6:.0f} MB a job")


def main(launcher: str, repeats: int) -> None:
    """`launcher` is the path of Kaldi's run.pl. The logs go to the working directory."""
    print_times(launcher, 4 * repeats)
    print_memory(launcher)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
