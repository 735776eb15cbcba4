import json
import os
import time
from pathlib import Path

import pytest

from kaldicheck import CannotCheck, Finding
from kaldicheck.health.changes import compare
from kaldicheck.health.directories import Inspection
from kaldicheck.stages import DiskState

GIB = 1 << 30
CHECK = "kaldicheck health --state state exp"
FULL = Finding("disk-full", "error", "/exp is full", path="/exp")
FORMAT_1 = """{"kind": "kaldicheck health state", "format": 1, "checked": 1700000000.0,
 "alarms": {"disk-full /exp": ["error", "/exp is full"]},
 "trends": {"/exp": {"total": 1000, "samples": [[1700000000.0, 0]]}}}"""


def checks(free_gib, minutes):
    """The comparisons for a 1000 GiB disk that is checked every so many minutes."""
    start = time.time() - len(free_gib) * minutes * 60
    disks = [DiskState("/exp", "/exp", 1000 * GIB, int(free * GIB), 0, 0) for free in free_gib]
    return [
        compare("state", [Inspection("/exp", False, disk=disk)], [], start + i * minutes * 60)
        for i, disk in enumerate(disks)
    ]


def test_it_speaks_only_of_changes(alone):
    steps = [":", "head -c 950k /dev/zero > exp/a", "echo >> exp/b", "cp exp/a exp/c", ":", "rm exp/*", ":"]
    script = "".join(f"{step}; {CHECK} > out; echo $? $(head -1 out | cut -d' ' -f3)\n" for step in steps)
    lines = alone(f"small exp size=1m\n{script}").out.splitlines()
    assert lines == ["0", "1 WARNING:", "1 WARNING:", "2 CRITICAL:", "2", "0 OK:", "0"]  # the third is the trend


def test_overlapping_checks_speak_once(alone):
    result = alone(f"small exp size=1m; head -c 1m /dev/zero > exp/x; for i in 1 2 3 4; do {CHECK} & done; wait")
    assert result.out.count("KALDICHECK HEALTH") == 1
    assert len(json.loads(Path("state").read_text())["alarms"]) == 1


def test_a_check_that_was_overtaken_changes_nothing(work):
    compare("state", [], [FULL], time.time())
    assert not compare("state", [], [], time.time() - 5).recovered
    assert compare("state", [], [], time.time()).recovered == [FULL.message]


def test_a_clock_that_was_set_back_does_not_silence_it(work):
    compare("state", [], [], time.time() + 9999)
    assert compare("state", [], [FULL], time.time()).new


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
    compare("state", [], [FULL], time.time())
    assert not compare("state", [], [Finding("mount-dead", "error", "no answer", path="/exp")], time.time()).recovered
    back = compare("state", [], [FULL], time.time())
    assert (back.new, back.recovered) == ([], ["no answer"])


def test_format_1_stays_readable(work):
    Path("state").write_text(FORMAT_1)
    result = compare("state", [], [FULL], time.time())
    assert (result.new, result.findings) == ([], [])


@pytest.mark.parametrize(
    "content",
    [FORMAT_1[:90], "\0\0\0", "[]", "utt1 a b c\n", FORMAT_1.replace("1000", "NaN"), FORMAT_1.replace("0]]", "[]]]")],
)
def test_a_damaged_file_is_kept_and_started_afresh(work, content):
    Path("state").write_text(content)
    result = compare("state", [], [FULL], time.time())
    assert (result.new, result.findings[0].code) == ([FULL.message], "state-reset")
    assert Path("state.damaged").read_text() == content
    assert not compare("state", [], [FULL], time.time()).new


def test_a_newer_format_is_left_alone(work):
    Path("state").write_text(newer := FORMAT_1.replace('"format": 1', '"format": 2'))
    with pytest.raises(CannotCheck, match="newer kaldicheck"):
        compare("state", [], [], time.time())
    assert Path("state").read_text() == newer


def test_only_a_regular_file_is_replaced(work):
    os.mkfifo("state")
    with pytest.raises(CannotCheck, match="not a regular file"):
        compare("state", [], [], time.time())
    assert Path("state").is_fifo()
