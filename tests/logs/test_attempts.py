"""Which failure of a directory is the one that its user is asking about."""

from pathlib import Path

import pytest

import kaldicheck

pytestmark = pytest.mark.usefixtures("work")


def write_log(name, time, error=None, splits=None, host=None):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    when = f"Tue Mar  5 {time}:00 UTC 2024"
    command = f"# gmm-est {f'data/split{splits}/1/feats.scp' if splits else 'a'} b\n"
    header = f"# Running on {host}\n# Started at {when}\n{command}" if host else f"{command}# Started at {when}\n#\n"
    body = f"ERROR (gmm-est[5.5]:main():gmm-est.cc:9) Invalid option --{error}\n" if error else ""
    Path(name).write_text(f"{header}{body}# Ended (code {255 if error else 0}) at {when}, elapsed\n")


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ({}, {}, "ok"),
        ({"splits": 3, "host": "n1"}, {"splits": 2, "host": "n1"}, "ok"),
        ({"splits": 3}, {"splits": 3}, "failed"),  # only the first jobs were run again
        ({"host": "n1"}, {"host": "n2"}, "failed"),  # the first jobs may have waited in the queue
    ],
)
def test_logs_that_a_rerun_with_fewer_jobs_left(old, new, verdict):
    write_log("exp/log/align.3.log", "10:00", "x", **old)
    for job in (1, 2):
        write_log(f"exp/log/align.{job}.log", "10:05", **new)
    report = kaldicheck.explain("exp")
    assert report.verdict == verdict
    assert (report.findings[0].path == "exp/log/align.3.log") == (verdict == "ok")
    assert kaldicheck.explain("exp/log/align.3.log").verdict == "failed"


def test_a_job_that_failed_at_once_is_not_left_over():
    write_log("exp/log/align.1.log", "10:00")
    write_log("exp/log/align.2.log", "10:00", "x")
    assert kaldicheck.explain("exp").verdict == "failed"


@pytest.mark.parametrize(("time", "first"), [("10:30", "exp/a/log/est.log"), ("15:00", "exp/b/log/est.log")])
def test_after_a_long_pause_the_latest_failure_comes_first(time, first):
    write_log("exp/a/log/est.log", "10:00", "x")
    write_log("exp/b/log/est.log", time, "y")
    report = kaldicheck.explain("exp")
    assert (report.findings[0].stage.log, len(report.findings)) == (first, 2)


def test_a_job_for_diagnostics_ranks_after_the_real_failure():
    write_log("exp/log/analyze_alignments.log", "10:00", "x")
    assert kaldicheck.explain("exp").verdict == "warning"
    assert kaldicheck.explain("exp/log/analyze_alignments.log").verdict == "failed"
    write_log("exp/log/est.log", "10:01", "x")
    found = [(finding.severity, finding.stage.log) for finding in kaldicheck.explain("exp").findings]
    assert found == [("error", "exp/log/est.log"), ("warning", "exp/log/analyze_alignments.log")]
