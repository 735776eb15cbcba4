import json
from pathlib import Path

import pytest

# Writes the given numbers of KiB to one file, and prints what each poll after a write said.
WRITER = """
import json, os, sys
from kaldicheck.health.space_watch import SpaceWatch, space_warnings
before = space_warnings(sys.argv[1].split(","))
assert "psutil" not in sys.modules
watch, said = SpaceWatch(before), [before]
with open("exp/out.ark", "ab", buffering=0) as file:
    for size in sys.argv[2:]:
        file.write(bytes(int(size) << 10))
        said.append(watch.poll([os.getpid()]))
print(json.dumps([[f"{found.severity} {found.code} {found.message}" for found in step] for step in said]))
"""


@pytest.fixture
def said(alone):
    def run(setup, sizes, paths="exp"):
        Path("writer.py").write_text(WRITER)
        return json.loads(alone(f"{setup}; python3 writer.py {paths} {sizes}").out)

    return run


def test_a_trend_warns_once_while_there_is_still_room(said):
    steps = said("small exp size=1000k", "100 " * 9 + "99")
    assert [len(step) for step in steps] == [0] * 8 + [1, 0, 0]
    assert steps[8][0].startswith(("warning disk-full", "warning tmp-full"))  # by where the tests run
    assert "will be full in about" in steps[8][0]


def test_a_level_warns_without_a_trend(said):
    assert "nearly full" in said("small exp size=1000k", "980")[1][0]


@pytest.mark.parametrize(
    ("size", "writes"), [("128k", "1 1 1"), ("8g", "9000 9000 9000 9000"), ("1000k", "0 0 0 800 0 0 0")]
)
def test_no_alarm(said, size, writes):
    assert not any(said(f"small exp size={size}", writes))


def test_a_warning_before_the_run_is_not_repeated(said):
    steps = said("small exp size=1000k; head -c 980k /dev/zero > exp/x", "1 1", paths="exp/not/yet,exp")
    assert [len(step) for step in steps] == [1, 0, 0]


def test_codes_before_the_run(said):
    setup = "small exp size=1m,nr_inodes=2; touch exp/out.ark; resize /tmp 4k; echo > /tmp/x"
    assert [text.split()[1] for text in said(setup, "", paths="exp,/tmp")[0]] == ["inodes-full", "tmp-full"]


def test_a_dead_mount_holds_nothing_up(said, fuse):
    assert said("dead gone; small exp size=1000k", "980", paths="gone,exp")[1]
