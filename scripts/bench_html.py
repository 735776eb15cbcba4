#!/usr/bin/env python3
"""Time the HTML report of large made-up runs in headless Chromium, beside that of a small one. Prints medians."""

import random
import statistics
import tempfile
import time
from pathlib import Path

import click
from chromium import start_chromium
from selenium.webdriver import Chrome

from kaldicheck.findings import Report
from kaldicheck.render.html.page import run_page
from kaldicheck.runs import Job, Objective, Run, Step
from kaldicheck.units import size_text

_JOBS_WITH_LINES = 1000
# Each ends when its result has been painted, and gives milliseconds.
_PAINTED = "const painted = (start) => requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));"
_LOADED = f"const [done] = arguments; {_PAINTED} painted(0);"
_STEP_OPENED = f"""const [done] = arguments; {_PAINTED}
const step = document.querySelector('#timeline details:not([open]):not([data-inside="0"])'), start = performance.now();
new MutationObserver(() => painted(start)).observe(step.querySelector("ul"), {{childList: true}});
step.open = true;"""


def large_run(step_count: int, job_count: int) -> Run:
    """Figures are random, so that they compress no better than real ones."""
    rng, start, seconds = random.Random(0), 1_700_000_000.0, 3 * 86400
    length = seconds / step_count
    steps = [Step(0, None, "run.sh", "", start, start + seconds)]
    for number in range(1, step_count + 1):
        began, arguments = start + (number - 1) * length, f"--nj 40 data/train_{rng.randrange(10**6)} exp/tri{number}"
        figures = rng.uniform(0, 40 * length), rng.randrange(1 << 32)
        steps.append(Step(number, 0, f"steps/train_{number % 50}.sh", arguments, began, began + length, None, *figures))
    jobs = []
    for number in range(job_count):
        step = steps[1 + number * step_count // job_count]
        began, wall = step.started + rng.uniform(0, length / 2), rng.uniform(0, min(length / 2, 3600))
        line_count = 10 * (number < _JOBS_WITH_LINES)
        lines = [f"LOG (gmm-acc-stats-ali) Overall avg like per frame = {rng.random()}" for _ in range(line_count)]
        log, host = f"exp/tri{step.id}/log/acc.{number // 40}.{number % 40 + 1}.log", f"node{rng.randrange(200)}"
        figures = rng.uniform(0, wall), rng.randrange(1 << 32)
        jobs.append(Job(step.id, log, began, began + wall, False, *figures, host, lines))
    objectives = [Objective("exp/chain", "train", n, rng.gauss(-9 / (n + 9), 0.01)) for n in range(job_count // 20)]
    run = Run("bench", ["./run.sh"], "/srv/recipe", "host", 1, start, start + seconds, "ended", Report())
    return run._replace(steps=steps, jobs=jobs, objectives=objectives)


def browser_seconds(browser: Chrome, page: Path) -> tuple[float, float]:
    browser.get("about:blank")
    browser.get(page.as_uri())
    return browser.execute_async_script(_LOADED) / 1000, browser.execute_async_script(_STEP_OPENED) / 1000


@click.command(help=__doc__)
@click.option("--scale", default=1.0, help="Times the numbers of steps and jobs.")
@click.option("--repeats", default=5)
def main(scale: float, repeats: int) -> None:
    jobs, many_steps = max(int(100_000 * scale), 100), max(int(300_000 * scale), 100)
    print("| Steps | Jobs | Size | Written in | Opens in | A step opens in |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory, start_chromium() as browser:
        page = Path(directory, "report.html")
        for step_count, job_count in ((10, 100), (1, jobs), (100, jobs), (many_steps, jobs)):
            run, start = large_run(step_count, job_count), time.perf_counter()
            size = page.write_bytes(run_page(run).encode())
            written = time.perf_counter() - start
            rounds = [browser_seconds(browser, page) for _ in range(repeats)]
            times = " | ".join(f"{t:.2f} s" for t in (written, *map(statistics.median, zip(*rounds, strict=True))))
            print(f"| {step_count:,} | {job_count:,} | {size_text(size)} | {times} |", flush=True)


if __name__ == "__main__":
    main()
