#!/usr/bin/env python3
"""Run seeded random commands with and without `kaldicheck run`, and compare all that a caller can see.

Each tree of processes ends with a large write to a slow reader, or a wait, under ignored signals. Its stdout is a
pipe, a file or a terminal in turn. Of every five seeds, one also counts signals, one tries job control on a
pseudo-terminal, and one tries a situation such as a container, a limit or a set-uid helper. Exits 1 on any difference,
hang or process left stopped. Needs cc, perl and strace. Some situations need root and setcap, and one needs Kaldi.
"""

import functools
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
from soak_parts.callers import HUNG, STREAMS, control_job, count_signals, run_script
from soak_parts.situations import situation, situation_names
from soak_parts.trees import random_script

Trial = Callable[[list[str]], tuple[object, ...]]


def trials(seed: int) -> list[Trial]:
    script, stream = random_script(seed), STREAMS[seed % len(STREAMS)]
    found: list[Trial] = [lambda prefix: run_script([*prefix, "bash", "-c", script], stream)]
    if seed % 5 in (1, 2):
        found.append(functools.partial(count_signals if seed % 5 == 1 else control_job, seed=seed))
    elif seed % 5 == 3:
        names = situation_names()
        surroundings = situation(names[seed // 5 % len(names)], seed)
        found.append(lambda prefix: run_script(["env", f"RUN={' '.join(prefix)}", "bash", "-c", surroundings], "pipe"))
    return found


def differences(prefix: list[str], seed: int) -> list[str]:
    pairs = [(trial([]), trial(prefix)) for trial in trials(seed)]
    return [f"seed {seed}: alone {bare}\nsupervised {other}" for bare, other in pairs if bare != other or HUNG in bare]


@click.command(help=__doc__)
@click.option("--trees", default=500, show_default=True)
@click.option("--seed", default=0, show_default=True, help="That of the first tree.")
@click.option("--supervisor", type=click.Choice(["trace", "wrappers"]), default="trace", show_default=True)
@click.option("--jobs", default=2, show_default=True, help="How many trees run at once.")
@click.option("--kaldicheck", default=str(Path(sys.executable).with_name("kaldicheck")), help="The one that is tried.")
def main(trees: int, seed: int, supervisor: str, jobs: int, kaldicheck: str) -> None:
    prefix = [kaldicheck, "run", "--keep-status", "--supervisor", supervisor]
    count = 0
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
    with tempfile.TemporaryDirectory() as built, ThreadPoolExecutor(jobs) as pool:
        os.environ["CALLS"] = f"{built}/calls"
        source = Path(__file__).parent / "soak_parts/calls.c"
        subprocess.run(["cc", "-pthread", "-o", os.environ["CALLS"], source], check=True)
        for found in pool.map(functools.partial(differences, prefix), range(seed, seed + trees)):
            count += len(found)
            for text in found:
                click.echo(text)
    click.echo(f"{trees} trees, {count} differences")
    sys.exit(bool(count))


if __name__ == "__main__":
    main()
