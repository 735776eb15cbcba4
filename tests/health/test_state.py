import json
import os
import time
from pathlib import Path

import pytest

from kaldicheck import CannotCheck, Finding
from kaldicheck.findings import StageView
from kaldicheck.health.alarms import Alarms
from kaldicheck.health.changes import compare
from kaldicheck.health.directories import Inspection
from kaldicheck.health.state import kept_history
from kaldicheck.stages import DiskState

GIB = 1 << 30
CHECK = "kaldicheck health --state state exp"
FULL = Finding("disk-full", "error", "/exp is full", path="/exp")
# Written by `kaldicheck health --state` of version 0.1.0.
FORMAT_1 = Path(__file__).with_name("state_format_1.json").read_text()


def check(path, inspections, findings, checked):
    alarms = Alarms()
    for finding in findings:
        alarms.add(finding)
    return compare(path, inspections, alarms, checked)


def checks(free_gib, minutes):
    """The comparisons for a 1000 GiB disk that is checked every so many minutes."""
    start = time.time() - len(free_gib) * minutes * 60
    disks = [DiskState("/exp", "/exp", 1000 * GIB, int(free * GIB), 0, 0) for free in free_gib]
    return [
        check("state", [Inspection("/exp", False, disk=disk)], [], start + i * minutes * 60)
        for i, disk in enumerate(disks)
    ]


def test_it_prints_only_changes(alone):
    steps = [":", "head -c 950k /dev/zero > exp/a", "echo >> exp/b", "cp exp/a exp/c", ":", "rm exp/*", ":"]
    script = "".join(f"{step}; {CHECK} > out; echo $? $(head -1 out | cut -d' ' -f3)\n" for step in steps)
    lines = alone(f"small exp size=1m\n{script}").out.splitlines()
    assert lines == ["0", "1 WARNING:", "1 WARNING:", "2 CRITICAL:", "2", "0 OK:", "0"]  # the third is the trend


def test_overlapping_checks_print_once(alone):
    result = alone(f"small exp size=1m; head -c 1m /dev/zero > exp/x; for i in 1 2 3 4; do {CHECK} & done; wait")
    assert result.out.count("KALDICHECK HEALTH") == 1
    assert len(json.loads(Path("state").read_text())["alarms"]) == 1


def test_a_check_that_was_overtaken_changes_nothing(work):
    check("state", [], [FULL], time.time())
    assert not check("state", [], [], time.time() - 5).recovered
    assert check("state", [], [], time.time()).recovered == [FULL.message]


def test_a_clock_that_was_set_back_does_not_silence_it(work):
    check("state", [], [], time.time() + 9999)
    assert check("state", [], [FULL], time.time()).new


def test_a_steady_loss_warns_once(work):
    results = checks([500, 490, 480, 470, 460], minutes=5)
    assert [len(result.new) for result in results] == [0, 0, 1, 0, 0]
    assert "full in about 4 h" in results[-1].findings[0].message


def test_a_daily_check_sees_a_trend_too(work):
    assert checks([900, 480, 60], minutes=24 * 60)[-1].findings[0].code == "disk-filling"


@pytest.mark.parametrize(
    ("free_gib", "minutes"),
    [([500, 499, 498, 497], 5), ([500, 500, 300, 300, 300], 5), ([500, 499, 498], 0.02), ([300, 400, 500], 5)],
    ids=["slow", "one large file", "a short burst", "emptying"],
)
def test_no_trend(work, free_gib, minutes):
    assert not any(result.findings for result in checks(free_gib, minutes))


def test_what_is_out_of_sight_has_not_recovered(work):
    check("state", [], [FULL], time.time())
    assert not check("state", [], [Finding("mount-dead", "error", "no answer", path="/exp")], time.time()).recovered
    back = check("state", [], [FULL], time.time())
    assert (back.new, back.recovered) == ([], ["no answer"])


def test_a_file_of_format_1_opens_whole(work):
    Path("state").write_text(FORMAT_1)
    with kept_history("state") as history:
        assert (len(history.alarms), len(history.trends), history.damaged_copy) == (3, 2, None)
    added = {"unwritten": {}, "eased": {}, "hidden": {}, "unprinted": None}
    assert json.loads(Path("state").read_text()) == json.loads(FORMAT_1) | added


def test_the_alarms_in_a_file_of_format_1_are_not_repeated(alone):
    Path("state").write_text(FORMAT_1)
    result = alone("""small /tmp/exp size=1m; head -c 1m /dev/zero > /tmp/exp/fill; ulimit -n 64 -f 100000
        kaldicheck health --state state /tmp/exp""")
    assert (result.status, result.out) == (2, "")


def store(subject):
    Path("state").write_text(json.dumps(json.loads(FORMAT_1) | {"alarms": {subject: ["warning", "old words"]}}))


def check_limit(code, name, message):
    alarms = Alarms()
    alarms.add(Finding(code, "warning", message), name)
    result = compare("state", [], alarms, time.time())
    return result.new, result.recovered


@pytest.mark.parametrize(
    ("stored", "name"),
    [
        ("limit-near this user holds so many pipes that new ones get  not ", "pipe size"),
        ("memory-low memory is low:  of  available (whole host)", "host memory"),
        ("memory-low memory is low:  of  available (cgroup /sys/fs/cgroup/job_)", "cgroup memory"),
        ("limit-near near the limit on processes:  of  in use (kernel.pid_max)", "host processes"),
        ("limit-near near the limit on processes:  of  in use (/sys/fs/cgroup/pids.max)", "cgroup processes"),
        ("limit-near near the limit on processes:  of  in use (ulimit -u)", "user processes"),
        ("limit-near near the limit on files:  of  in use (fs.file-max)", "host files"),
        ("limit-near near the limit on files:  of  in use (ulimit -n of copy-feats (pid ))", "stage files"),
        ("not-checked could not look at the running pipelines within  s", None),
    ],
)
def test_an_alarm_that_was_stored_under_its_message_is_known_in_any_wording(work, stored, name):
    store(stored)
    assert [check_limit(stored.split()[0], name, words) for words in ("new words", "others")] == [([], [])] * 2


def test_it_does_not_pass_for_another_alarm_with_its_code(work):
    store("limit-near no file may grow past ")
    assert check_limit("limit-near", "ulimit -n", "few files") == (["few files"], ["old words"])


def stalls(*logs):
    return [Finding("stalled", "warning", log, stage=StageView("sort", ["sort"], log=log)) for log in logs]


def test_a_second_job_that_stalls_in_the_same_command_is_news(work):
    results = [check("state", [], stalls(*logs), time.time()) for logs in (["/a"], ["/b", "/a"], ["/b"])]
    assert [(result.new, result.recovered) for result in results] == [(["/a"], []), (["/b"], []), ([], ["/a"])]


def test_stalls_that_were_stored_without_their_logs_are_not_repeated(work):
    store("stalled stage sort")
    result = check("state", [], stalls("/a", "/b"), time.time())
    assert (result.new, result.recovered) == ([], [])


@pytest.mark.parametrize(
    ("fills", "printed"),
    [
        ("8992 9008 8992 9008 8800 9008 8700 8992 9008", "- WARNING - - - - OK - WARNING"),
        ("9512 9492 9512 9492 9300 9492 9512", "CRITICAL - - - WARNING - CRITICAL"),
    ],
)
def test_a_level_that_hovers_at_a_threshold_is_reported_once(alone, fills, printed):
    step = f"head -c ${{kib}}k /dev/zero > exp/x; {CHECK} | grep -oP 'HEALTH \\K[A-Z]+' || echo -"
    assert alone(f"small exp size=10000k; for kib in {fills}; do {step}; done").out.split() == printed.split()


def printed_after(alone, steps, arguments):
    """The status that each check prints. A step is the KiB in use of 10,000, and a command."""
    check = f"{CHECK} {arguments} | grep -oP 'HEALTH \\K[A-Z]+' || echo -"
    script = "".join(f"head -c {kib}k /dev/zero > exp/x; {command}; {check}\n" for kib, command in steps)
    return " ".join(alone(f"small exp size=10000k\n{script}").out.split())


@pytest.mark.parametrize(
    ("other", "high", "eased", "printed"),
    [
        ("other", 9512, 9492, "CRITICAL WARNING - CRITICAL - -"),
        ("other", 9008, 8900, "CRITICAL OK - WARNING - -"),
        ("--json other/file", 9512, 9492, "CRITICAL WARNING - CRITICAL - -"),
        ("--prometheus other/file", 9008, 8900, "WARNING OK - WARNING - -"),
    ],
)
def test_a_level_that_other_news_showed_as_eased_is_reported_when_it_returns(alone, other, high, eased, printed):
    steps = [(high, ":"), (eased, "mkdir other"), (eased, ":"), (high, ":"), (eased, ":"), (high, ":")]
    assert printed_after(alone, steps, other) == printed


def test_an_alarm_that_the_last_report_could_not_see_is_reported_when_it_shows_again(work):
    blind = Finding("not-checked", "warning", "could not look", path="/exp")
    results = [check("state", [], found, time.time()) for found in ([FULL], [blind], [blind], *[[blind, FULL]] * 2)]
    assert [result.new for result in results] == [[FULL.message], [blind.message], [], [FULL.message], []]
    assert not any(result.recovered for result in results)


def test_a_full_disk_that_is_now_told_under_another_path_has_not_recovered(alone):
    step = "kaldicheck health --state state exp/a exp > out"
    alone(f"small exp size=1m; head -c 1m /dev/zero > exp/x; {step}; mkdir exp/a; {step}")
    recovered = [line for line in Path("out").read_text().splitlines() if line.startswith("recovered")]
    assert recovered == [f"recovered from: {os.path.abspath('exp/a')} does not exist"]


@pytest.mark.parametrize("lost", [">&-", "> /dev/full", "--json - > /dev/full"])
def test_a_change_that_could_not_be_printed_is_left_to_the_next_check(alone, lost):
    steps = [(9600, f"{CHECK} {lost}"), (9600, ":"), (0, f"{CHECK} {lost}"), (0, ":")]
    assert printed_after(alone, steps, "") == "CRITICAL - OK -"


@pytest.mark.parametrize("option", ["--prometheus", "--json"])
def test_a_file_that_cannot_be_written_is_reported_once_and_so_is_its_recovery(alone, option):
    step = f"{CHECK} {option} absent/file > out; echo $? $(grep -c 'cannot write' out)"
    lines = alone(f"small exp size=8g; {step}; {step}; mkdir absent; {step}; {step}").out.splitlines()
    assert lines == ["3 2", "3 0", "0 1", "0 0"]


def test_a_state_file_on_the_disk_that_fills_still_remembers(alone):
    step = "kaldicheck health --state exp/state exp | grep -c KALDICHECK"
    result = alone(f"small exp size=1m; {step}; head -c 1m /dev/zero > exp/x; {step}; {step}")
    assert result.out.split() == ["0", "1", "0"]


def test_an_orphaned_job_stays_one_alarm_from_stage_to_stage(work):
    stages = [StageView(program, [program], log="/exp/a.log") for program in ("copy-feats", "add-deltas")]
    results = [check("state", [], [Finding("orphaned", "warning", "orphaned", stage=s)], time.time()) for s in stages]
    assert [(len(result.new), result.recovered) for result in results] == [(1, []), (0, [])]


@pytest.mark.parametrize(
    "content",
    [
        FORMAT_1[:90],
        "\0\0\0",
        "[]",
        "utt1 a b c\n",
        FORMAT_1.replace("1048576", "NaN"),
        FORMAT_1.replace(" 0]]", " []]]"),
    ],
)
def test_a_damaged_file_is_kept_and_started_anew(work, content):
    Path("state").write_text(content)
    result = check("state", [], [FULL], time.time())
    assert (result.new, result.findings[0].code) == ([FULL.message], "state-reset")
    assert Path("state.damaged").read_text() == content
    assert not check("state", [], [FULL], time.time()).new


def test_a_newer_format_is_left_alone(work):
    Path("state").write_text(newer := FORMAT_1.replace('"format": 1', '"format": 2'))
    with pytest.raises(CannotCheck, match="newer kaldicheck"):
        check("state", [], [], time.time())
    assert Path("state").read_text() == newer


def test_only_a_regular_file_is_replaced(work):
    os.mkfifo("state")
    with pytest.raises(CannotCheck, match="not a regular file"):
        check("state", [], [], time.time())
    assert Path("state").is_fifo()
