#!/usr/bin/env python3
"""Run seeded random process trees with and without `kaldicheck run`, and compare what they print and return.

The trees have pipes, threads, vfork, stops, kills, orphans and 200 parallel jobs. Exits 1 on any difference, hang or
process left stopped. Run it as an ordinary user too.
"""

import contextlib
import os
import random
import shlex
import signal
import subprocess
import sys
import tempfile

import click
import psutil

_PYTHON = f"{shlex.quote(os.path.realpath(sys.executable))} -IS -c"
_THREADS = """import os, threading
def work(): os.waitpid(os.posix_spawnp("true", ["true"], os.environ), 0)
threads = [threading.Thread(target=work) for _ in range({n} % 7 + 1)]
[thread.start() for thread in threads]; [thread.join() for thread in threads]
"""
_LEAVES = [
    "echo {n}",
    "sh -c 'exit {n}'; echo $?",
    "seq {n}000 | sort -r | gzip | gzip -d | cksum",
    "yes | head -{n} | wc -l; echo ${{PIPESTATUS[*]}}",
    "sh -c 'kill -KILL $$'; echo $?",
    "sh -c 'kill -SEGV $$'; echo $?",
    "sh -c 'trap \"echo caught\" USR1; kill -USR1 $$; echo after'",
    "sleep 60 & kill -KILL $!; wait $!; echo $?",
    "sh -c 'kill -STOP $$; echo resumed' & until grep -q '^State:.[Tt]' /proc/$!/status; do :; done; "
    "while kill -CONT $!; do sleep 0.01; done; wait $!",
    "sh -c 'kill -STOP $$' & sleep 0.01; kill -KILL $!; wait $!; echo $?",
    "( (sleep 0.01; echo orphan) & ) | cat",
    f"{_PYTHON} '{_THREADS}print({{n}})'",
    f'{_PYTHON} \'{_THREADS}threading.Thread(target=os.execvp, args=("echo", ["echo", "{{n}}"])).start()\'',
    f'{_PYTHON} \'import os, threading; [threading.Thread(target=os.system, args=("exec >&-",)).start() for _ in '
    "range(4)]; os._exit({n})'; echo $?",
]
_BRANCHES = [
    "{0}; {1}",
    "( {0} ) | cat; {1}",
    "{{ ( {0} ) > >(cksum) | cat; }}; {1}",
    'echo "$( {0} )" "$( {1} )"',
    "cat <( {0} ) <( {1} )",
    "( {0} ) > /dev/null & job=$!; ( {1} ); wait $job",
]
_PARALLEL = "for job in {1..200}; do (seq $job | gzip | gzip -d | wc -l; exit $job) & done | sort -n | cksum"
_SECONDS = 120


def random_tree(chance: random.Random, depth: int) -> str:
    if depth == 0 or chance.random() < 0.15:
        return chance.choice(_LEAVES).format(n=chance.randint(1, 99))
    text = chance.choice(_BRANCHES).format(random_tree(chance, depth - 1), random_tree(chance, depth - 1))
    return f"bash -c {shlex.quote(text)}" if depth < 3 and chance.random() < 0.3 else text


def outcome(command: list[str]) -> tuple[object, ...]:
    """Its status, its output, and the processes that it left stopped."""
    with (
        tempfile.TemporaryDirectory() as place,
        subprocess.Popen(
            command, cwd=place, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
        ) as shell,
    ):
        try:
            output = shell.communicate(timeout=_SECONDS)[0]
        except subprocess.TimeoutExpired:
            output = b"hung"
        stopped = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, ProcessLookupError):
                if os.getsid(process.pid) == shell.pid and "stop" in process.status():
                    stopped.append(process.name())
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    return shell.returncode, output, stopped


@click.command(help=__doc__)
@click.option("--trees", default=500, show_default=True)
@click.option("--seed", default=0, show_default=True, help="That of the first tree.")
@click.option("--supervisor", type=click.Choice(["trace", "wrappers"]), default="trace", show_default=True)
def main(trees: int, seed: int, supervisor: str) -> None:
    prefix = [sys.executable, "-m", "kaldicheck", "run", "--keep-status", "--supervisor", supervisor]
    differences = 0
    for number in range(seed, seed + trees):
        chance = random.Random(number)
        script = f"ulimit -c 0; {random_tree(chance, 4)}; {_PARALLEL if number % 25 == 0 else ':'}; exit {number % 3}"
        bare, supervised = outcome(["bash", "-c", script]), outcome([*prefix, "bash", "-c", script])
        if bare != supervised or bare[1] == b"hung":
            differences += 1
            click.echo(f"seed {number}: alone {bare}\nsupervised {supervised}")
    click.echo(f"{trees} trees, {differences} differences")
    sys.exit(bool(differences))


if __name__ == "__main__":
    main()
