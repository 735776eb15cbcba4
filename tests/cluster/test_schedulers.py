"""What is read from a scheduler's accounts. The qacct fields are as Grid Engine 8.1.9 gave them."""

import time
from pathlib import Path

import pytest

from kaldicheck.cluster.schedulers import Submission, qacct_accounts, read_submission, sacct_accounts
from kaldicheck.engine.accounting import Accounting

ENFORCED = "37  : qmaster enforced h_rt, h_cpu, or h_vmem limit"
SIGNALLED = "100 : assumedly after job"
START = "Sat Dec 26 11:07:50 2026"


def entry(failed, category, **others):
    fields = {"jobname": "a.sh", "taskid": "2", "start_time": START, "slots": "1", "failed": failed}
    fields |= {"exit_status": "137     (Killed)", "ru_wallclock": "61s", "cpu": "30.021s", "maxvmem": "480.453MB"}
    return "====\n" + "".join(f"{k:13}{v}   \n" for k, v in (fields | {"category": category} | others).items())


@pytest.mark.parametrize(
    ("text", "cause", "limit"),
    [
        (entry(ENFORCED, "-l h_rt=60,h_vmem=4G"), "time", "h_rt=60"),
        (entry(ENFORCED, "-l h_rt=0:1:0,h_vmem=INFINITY"), "time", "h_rt=0:1:0"),
        (entry(ENFORCED, "-l h_cpu=30,h_rt=600"), "cpu-time", "h_cpu=30"),
        (entry(ENFORCED, "-l h_rt=600,h_vmem=200M"), "memory", "h_vmem=200M"),
        (entry(ENFORCED, "-l h_rt=60,h_vmem=200M -pe smp 4", slots="4"), "time", "h_rt=60"),
        (entry(ENFORCED, "-l h_rt=60,h_vmem=200M"), "some-limit", None),
        (entry(ENFORCED, "NONE"), "some-limit", None),
        (entry(SIGNALLED, "-l h_rt=62"), "signal", None),
        (entry(SIGNALLED, "-l s_rt=10"), "signal", None),
        (entry(SIGNALLED, "-l s_rt=60", exit_status="138 (User defined signal 1)"), "time", "s_rt=60"),
    ],
)
def test_a_limit_is_named_only_if_it_alone_was_reached(text, cause, limit):
    assert [(found.task, found.cause, found.limit) for found in qacct_accounts(text, "a.sh")] == [(2, cause, limit)]


@pytest.mark.parametrize(
    "text",
    [
        entry("0", "NONE", exit_status="1"),
        entry("25  : rescheduling", "NONE"),
        entry(ENFORCED, "NONE", jobname="other.sh"),
        entry(ENFORCED, "NONE")[:90],
    ],
)
def test_other_entries_explain_nothing(text):
    assert qacct_accounts(text, "a.sh") == []


def test_sacct_states():
    states = ["COMPLETED", "TIMEOUT", "CANCELLED by 1000", "OUT_OF_MEMORY", "RUNNING"]
    text = "".join(f"7_{task}|2026-12-26T11:07:50|{state}\n" for task, state in enumerate(states, 1))
    assert [(found.task, found.cause) for found in sacct_accounts(text)] == [
        (2, "time"),
        (3, "cancelled"),
        (4, "memory"),
    ]


def test_an_entry_is_a_jobs_only_with_its_number_and_its_start(work):
    Path("a.5.log").write_text('Your job-array 7.1-3:1 ("a.sh") has been submitted\n')
    assert read_submission("a.5.log") == Submission("Grid Engine", "7", "a.sh")
    accounting, started = Accounting(asks=False), time.mktime(time.strptime(START))
    accounting.accounts[read_submission("a.5.log")] = qacct_accounts(entry(ENFORCED, "-l h_rt=60"), "a.sh")
    assert accounting.account("log/a.5.2.log", "a.5.log", started + 1).limit == "h_rt=60"
    assert accounting.account("log/a.5.1.log", "a.5.log", started + 1) is None
    assert accounting.account("log/a.5.2.log", "a.5.log", started + 3600) is None
