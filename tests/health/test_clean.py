"""`tmp --clean`, always on a private tmpfs."""

from pathlib import Path

import pytest

STALE = "small t size=8m; mkdir -p t/kaldi.Ab3x/sub; echo 1 > t/kaldi.Ab3x/train.ark"
AGE = "find t -depth -exec touch -h -d '-9 days' {} +"


def clean(alone, setup, live=":", options="--yes"):
    """The result, and the names that are left."""
    command = f"kaldicheck tmp t --json report.json --clean {options}"
    result = alone(f"{setup}\n{AGE}\n{live}\n{command}; status=$?; ls -A t > left; exit $status")
    return result, Path("left").read_text().split()


def test_without_yes_it_only_lists(alone):
    result, left = clean(alone, STALE, options="")
    assert (result.status, left) == (0, ["kaldi.Ab3x"])
    assert "would remove" in result.out


def test_it_removes_leftovers_and_nothing_else(alone):
    theirs = "mkdir t/root_x7Qa2; touch t/root_x7Qa2/speakers_{cv,trn} t/sortk9XbQ2"
    others = ["kaldi.backup", "kaldi.conf", "root_model", "sortResult", "sortedlist", "tmp.Ab3x"]
    lookalikes = "mkdir t/kaldi.backup t/root_model; touch t/{kaldi.conf,sortResult,sortedlist,tmp.Ab3x}"
    result, left = clean(alone, f"{STALE}; {theirs}; {lookalikes}")
    assert sorted(left) == others
    assert "Removed 3 leftovers" in result.out


def test_it_removes_what_a_killed_sort_left(alone):
    spill = """small t size=8m; mkfifo in; sort -S 64k -T t < in > /dev/null & exec 8> in; seq 100000 >&8
        kill -9 $!; wait; ls t > spilled"""
    _, left = clean(alone, spill)
    assert len(left) < len(Path("spilled").read_text().split()) / 2  # a name that looks like a word stays


def test_the_verdict_is_that_after_cleaning(alone):
    result, left = clean(alone, f"{STALE}; head -c 8m /dev/zero > t/kaldi.Ab3x/cv.ark")
    assert (result.status, left) == (0, [])


@pytest.mark.parametrize(
    ("live", "reason"),
    [
        ("sleep 60 < t/kaldi.Ab3x/train.ark & until_blocked $! sleep", "has it open"),
        ("(cd t/kaldi.Ab3x/sub; exec sleep 60) & until_blocked $! sleep", "works in it"),
        ("sh -c 'sleep 60; :' ark:t/kaldi.Ab3x/train.ark & until_blocked $! wait", "in its arguments"),
        ("TMPDIR=$PWD/t/kaldi.Ab3x sleep 60 & until_blocked $! sleep", "in its environment"),
        ("echo 'sleep 60; :' > train.sh; bash train.sh & until_blocked $! wait; touch -d '-9 days' t/*", "train.sh"),
        ("touch t/kaldi.Ab3x/sub/new", "used within the last 24 h"),
        ("touch -a t/kaldi.Ab3x/train.ark", "used within"),
        ("mkdir precious; touch precious/x; mount --bind precious t/kaldi.Ab3x/sub", "is mounted in it"),
    ],
)
def test_what_is_kept(alone, live, reason):
    result, left = clean(alone, STALE, live)
    assert left == ["kaldi.Ab3x"]
    assert reason in result.report["facts"]["leftovers"][0]["kept_because"]


@pytest.mark.parametrize("path", ["t/kaldi.Ab3x", "t/kaldi.Ab3x/train.ark"])
def test_even_root_leaves_other_users_files(alone, nobody, path):
    assert clean(alone, f"{STALE}; chown 65534 {path}")[1] == ["kaldi.Ab3x"]


def test_links_are_never_followed(alone):
    links = "mkdir precious; touch precious/x; ln -s $PWD/precious t/kaldi.Ln1k; ln -s $PWD/precious t/kaldi.Ab3x/link"
    assert clean(alone, f"{STALE}; {links}")[1] == ["kaldi.Ln1k"]
    assert Path("precious/x").exists()


def test_older_than(alone):
    assert clean(alone, STALE, options="--yes --older-than 240")[1] == ["kaldi.Ab3x"]


def test_yes_alone_is_a_usage_error(alone):
    assert alone("kaldicheck tmp --yes").status == 3
