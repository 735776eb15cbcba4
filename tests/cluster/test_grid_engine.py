"""On a real Grid Engine: run the tests through scripts/gridengine.sh."""

import contextlib
import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import sh, warns_of_space

import kaldicheck

pytestmark = pytest.mark.root

RUN = "kaldicheck run --json report.json"
WAIT = "until test -e go ';' do sleep 0.2 ';' done"
# The second job's first stage fails, which its pipeline hides. The first job waits.
ONE_FAILS = f"JOB=1:2 exp/log/a.JOB.log copy-feats scp:JOB.scp ark:- '|' wc ';' test JOB = 2 '||' {WAIT}"


@pytest.fixture(autouse=True)
def cluster(corpus, monkeypatch):
    if not os.environ.get("KALDICHECK_TEST_GRIDENGINE"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Grid Engine: see scripts/gridengine.sh")
    real = Path(os.environ.get("KALDI_SRC", "."), "egs/wsj/s5/utils/parallel/queue.pl")
    text = (real if real.exists() else Path(__file__).with_name("launch_on_grid_engine.py")).read_text()
    Path("bin").mkdir()
    Path("bin/queue.pl").write_text(re.sub(r"sleep\((3|7|60)\);", "sleep(1);", text))  # its waits for NFS
    Path("bin/queue.pl").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').resolve()}:{os.environ['PATH']}")
    Path("path.sh").touch()
    Path("exp/q/sync").mkdir(parents=True)


@contextlib.contextmanager
def started(command):
    with open("err", "w") as err:
        process = subprocess.Popen(["bash", "-c", f"exec {command}"], stderr=err, start_new_session=True)
    try:
        yield process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            sh(f"qdel {job_id()}")


def until(condition, seconds=150):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, text_of("err")
        time.sleep(0.2)
    return result


def text_of(path):
    return Path(path).read_text() if os.path.exists(path) else ""


def job_id():
    return until(lambda: re.search(r"Your job\S* (\d+)", text_of("exp/q/a.log")))[1]


def findings():
    reported = json.loads(Path("report.json").read_text())["findings"]
    return [one for one in reported if not warns_of_space(one["code"], one["severity"])]


def explained_by_qacct():
    return until(lambda: next((f for f in kaldicheck.explain("exp").findings if "qacct" in str(f.evidence)), None))


def test_the_daemons_have_no_network_but_loopback():
    assert [line.split()[0] for line in sh("ip -brief address show up").out.splitlines()] == ["lo"]


def test_a_healthy_array_is_silent_and_its_jobs_are_in_the_report():
    result = sh(f"{RUN} kaldicheck cmd queue.pl JOB=1:3 exp/log/a.JOB.log true")
    assert (result.status, result.err, result.codes) == (0, "", [])
    assert "exp/log/a." in sh("kaldicheck report").out


@pytest.mark.parametrize("prefix", ["kaldicheck cmd", RUN, f"{RUN} kaldicheck cmd"])
def test_a_failed_job_is_told_while_another_runs_and_counted_once(prefix):
    sh("cp data/feats.scp 1.scp")
    with started(f"{prefix} queue.pl {ONE_FAILS}") as submitter:
        until(lambda: "error [file-missing], in exp/log/a.2.log" in text_of("err"))
        if RUN in prefix:
            until(lambda: "file-missing" in (status := sh("kaldicheck status").out) and "1 of 2" in status)
        Path("go").touch()
        assert submitter.wait(60) == (65 if prefix == RUN else 1)
    assert text_of("err").count("error [file-missing]") == 1
    if RUN in prefix:
        assert [(f["code"], f["jobs"]) for f in findings() if f["severity"] != "note"] == [("file-missing", None)]


def test_a_deleted_job_is_notified_while_another_runs():
    with started(f"{RUN} --notify 'cat >> told' kaldicheck cmd queue.pl JOB=1:2 exp/log/a.JOB.log {WAIT}") as submitter:
        until(lambda: os.path.exists("exp/log/.kaldicheck/a.2.json"))
        sh(f"qdel {job_id()} -t 2")
        until(lambda: "died of SIGKILL" in text_of("told"))
        Path("go").touch()
        assert submitter.wait(120) == 1
    assert [(f["code"], f["job"], f["jobs"]) for f in findings()] == [("killed", 2, None)]


@pytest.mark.parametrize(
    ("limits", "job", "code", "reached"),
    [
        ("h_rt=3,h_vmem=4G", "sleep 300", "limit-exceeded", "h_rt=3"),
        ("h_rt=300,h_vmem=300M", "bash grow.sh", "out-of-memory", "h_vmem=300M"),
    ],
)
def test_a_job_at_its_limit_has_failed_and_qacct_says_which(limits, job, code, reached):
    Path("grow.sh").write_text("for n in {1..8}; do perl -e '$a = 1 x 3e7; sleep 300' & done; wait")
    result = sh(f"kaldicheck cmd queue.pl -l {limits} JOB=1:1 exp/log/a.JOB.log {job}", timeout=150)
    assert (result.status, "kaldicheck: 1 of 1 job failed on localhost" in result.err) == (1, True)
    assert sh("SGE_CELL=none kaldicheck explain exp").status == 1
    finding = explained_by_qacct()
    assert (finding.code, finding.job, reached in finding.message) == (code, 1, True)


def test_a_job_in_eqw_is_told_and_the_advice_lets_it_succeed():
    with started(f"{RUN} queue.pl -i input JOB=1:1 exp/log/a.JOB.log true") as submitter:
        until(lambda: "warning [job-stuck]" in text_of("err"))
        assert re.search(r"exp/log/a.1.log in the error state Eqw.*can't open .*input", text_of("err"))
        Path("input").touch()
        sh(re.search(r"`(qmod .*?)`", text_of("err"))[1])
        assert submitter.wait(60) == 0
    assert {finding["severity"] for finding in findings()} == {"note"}


def test_a_job_that_is_deleted_in_eqw_has_failed_until_it_is_run_again():
    job = "JOB=1:2 exp/log/a.JOB.log true"
    with started(f"kaldicheck cmd queue.pl -i input {job}") as submitter:
        until(lambda: "warning [job-stuck]" in text_of("err"))
        sh(re.search(r"`(qdel .*?)`", text_of("err"))[1])
        assert submitter.wait(120) == 1
    assert "2 of 2 jobs failed" in text_of("err")
    report = kaldicheck.explain("exp")
    assert (report.verdict, report.findings[0].jobs, "can't open" in report.findings[0].message) == ("failed", 2, True)
    sh(f"run.pl {job}")
    assert kaldicheck.explain("exp").verdict == "ok"
