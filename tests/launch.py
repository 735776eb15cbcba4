#!/usr/bin/env python3
"""A launcher for the tests, written from the behaviour that docs/clusters.md describes.

Called as run.pl it runs jobs here; called as slurm.pl it submits them with sbatch and waits.
"""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

TASK = "${SLURM_ARRAY_TASK_ID}"


def quoted(word):
    if re.fullmatch(r"\S+", word, re.ASCII):
        return word
    return f"'{word}'" if '"' in word else f'"{word}"'


def now():
    return time.strftime("%a %b %e %H:%M:%S UTC %Y", time.gmtime())


def run_here(text, log):
    with open(log, "w", errors="surrogateescape") as file:
        file.write(f"# {text}\n# Started at {now()}\n#\n")
    status = subprocess.run(["bash"], input=os.fsencode(f"( {text}) >> {log} 2>&1")).returncode
    with open(log, "a") as file:
        file.write(f"# Accounting: time=0 threads=1\n# Ended (code {status}) at {now()}, elapsed time 0 seconds\n")
    return status


def start_here(text, log):
    """Each job gets a copy of the launcher."""
    return os.fork() or os._exit(run_here(text, log) != 0)


def submit(text, log, name, numbers, options):
    queue = os.path.join(os.path.dirname(os.path.dirname(log)), "q")
    own_log = os.path.join(queue, os.path.basename(log).replace(f".{name}", ""))
    os.makedirs(queue, exist_ok=True)
    text, log = text.replace(name, TASK), log.replace(name, TASK)
    script = f"""#!/bin/bash
. ./path.sh
cat > {log} <<END
# Running on $(hostname)
# Started at $(date)
# SLURM_JOB_ID=$SLURM_JOB_ID
# {text}
END
( {text}) >> {log} 2>&1
status=$?
echo "# Finished at $(date) with status $status" >> {log}
exit $status
"""
    array = f"--array={numbers[0]}-{numbers[-1]}"
    command = ["sbatch", "--quiet", "--wait", "--export=PATH", "--open-mode=append", "-o", own_log, array, *options]
    # sbatch can exit 0 although a job of the array failed, so the logs decide.
    logs = [log.replace(TASK, str(number)) for number in numbers]
    return subprocess.run(command, input=script.encode()).returncode or any(map(status_in, logs))


def status_in(log):
    while not (footer := os.path.exists(log) and re.search(rb"with status (\d+)\n\Z", Path(log).read_bytes())):
        time.sleep(0.1)
    return int(footer[1])


def main(words):
    options, name, numbers = [], "JOB", [1]
    while words[0].startswith("-") or "=" in words[0]:
        word = words.pop(0)
        if word.startswith("-"):
            options += [word, words.pop(0)]
        else:
            name, first, last = re.fullmatch(r"(\w+)=(\d+):(\d+)", word).groups()
            numbers = range(int(first), int(last) + 1)
    log, text = words[0], "".join(f"{quoted(word)} " for word in words[1:])
    os.makedirs(os.path.dirname(log) or ".", exist_ok=True)
    if sys.argv[0].endswith("slurm.pl"):
        failed = submit(text, log, name, numbers, options)
    else:
        jobs = [start_here(text.replace(name, str(n)), log.replace(name, str(n))) for n in numbers]
        failed = sum(os.waitpid(job, 0)[1] != 0 for job in jobs)
    if failed:
        print(f"{os.path.basename(sys.argv[0])}: job failed, log is in {log.replace(name, '*')}", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
