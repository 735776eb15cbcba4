#!/usr/bin/env python3
"""A queue.pl for the tests, written from the behaviour that docs/clusters.md describes. It takes only arrays."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

TASK = "${SGE_TASK_ID}"


def has_succeeded(log):
    return os.path.exists(log) and Path(log).read_bytes().endswith(b"with status 0\n")


def main(words):
    position = next(place for place, word in enumerate(words) if word.startswith("JOB="))
    options, (numbers, log, *command) = words[:position], words[position:]
    first, last = map(int, numbers.removeprefix("JOB=").split(":"))
    text = "".join(f'"{word}" ' if " " in word else f"{word} " for word in command).replace("JOB", TASK)
    own_log = Path(log.replace("/log/", "/q/").replace(".JOB", ""))
    script, job_log = own_log.with_suffix(".sh"), log.replace("JOB", TASK)
    os.makedirs(os.path.dirname(log), exist_ok=True)
    script.write_text(f""". ./path.sh
cat > {job_log} <<END
# Running on $(hostname)
# Started at $(date)
# {text}
END
( {text}) >> {job_log} 2>&1
status=$?
echo "# Finished at $(date) with status $status" >> {job_log}
exit $((status == 137 ? 100 : status != 0))
""")
    own_log.unlink(missing_ok=True)
    qsub = f"qsub -v PATH -cwd -S /bin/bash -j y -o {own_log} {' '.join(options)} -t {first}:{last} {script}"
    if os.system(f"{qsub} >>{own_log} 2>&1"):
        return 1
    job_id = re.search(r"Your job\S* (\d+)", own_log.read_text())[1]
    while subprocess.run(f"qstat -j {job_id} 2>&1", shell=True, capture_output=True).returncode == 0:
        time.sleep(0.5)
    return int(not all(has_succeeded(log.replace("JOB", str(number))) for number in range(first, last + 1)))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
