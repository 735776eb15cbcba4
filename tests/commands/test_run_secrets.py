"""No secret of a job reaches anything that kaldicheck prints, sends or keeps."""

import gzip
import os
import stat
from pathlib import Path

import pytest
from support import WAIT, sh

SECRET = "made-up-7f3a9c51e2"
REPORTS = "kaldicheck report --html page.html --json later.json; kaldicheck status"

pytestmark = pytest.mark.usefixtures("work", "kaldi")


@pytest.fixture(autouse=True)
def fetch(work):
    Path("fetch").write_text('#!/bin/bash\necho "fetch: no such recording" >&2; exit 22\n')
    Path("fetch").chmod(0o755)


def places_with_the_secret(result, but=()):
    files = [path for top in (".", os.environ["XDG_STATE_HOME"]) for path in Path(top).rglob("*") if path.is_file()]
    texts = {path.name: path.read_bytes() for path in files if path.name not in but}
    texts |= {name: gzip.decompress(text) for name, text in texts.items() if name.endswith(".gz")}
    return [
        name
        for name, text in {**texts, "output": (result.out + result.err).encode()}.items()
        if SECRET.encode() in text
    ]


@pytest.mark.parametrize("supervisor", ["trace", "wrappers"])
@pytest.mark.parametrize("use", ['-H "Authorization: Bearer $CORPUS_TOKEN"', "$CORPUS_TOKEN", "host/$CORPUS_TOKEN/a"])
def test_a_token_that_only_a_script_of_the_job_exports(supervisor, use):
    Path("token").write_text(SECRET)
    Path("wav.scp").write_text(f"u1 ./fetch {use} u1.wav |\n")
    Path("job.sh").write_text("export CORPUS_TOKEN=$(< token); compute-mfcc-feats scp:wav.scp ark:feats.ark; exit")
    run = f"kaldicheck run -v --supervisor {supervisor} --json report.json --notify 'cat > t; mv t told'"
    result = sh(f"{WAIT}{run} bash job.sh; until_exists told; {REPORTS}")
    assert result.report["verdict"] == "failed"
    assert places_with_the_secret(result, but=["token"]) == []


def test_the_utterance_is_still_found_by_a_command_that_holds_a_secret():
    lines = (f"u{n} ./fetch --token {SECRET} 'https://host/{n}?sig=s{n}' |\n" for n in (1, 2))
    Path("wav.scp").write_text("".join(lines))
    result = sh("kaldicheck run --json report.json compute-mfcc-feats scp:wav.scp ark:feats.ark")
    assert (result.first["keys"], SECRET in Path("report.json").read_text()) == (["u1"], False)


def test_a_password_that_is_also_a_files_name_changes_no_check():
    job = "echo 'u1 [ 1 nan ]' | copy-feats ark:- ark:speech"
    assert sh(f'DB_PASSWORD=speech kaldicheck run --json report.json -c "{job}"').codes == ["non-finite"]


def test_the_password_of_a_healthy_step():
    Path("step.sh").write_text("sleep 0.1")
    result = sh(f"kaldicheck run --json report.json -c 'bash step.sh --password {SECRET}; true'; {REPORTS}")
    assert (places_with_the_secret(result), "--password" in Path("page.html").read_text()) == ([], True)


def test_the_job_itself_gets_its_secret():
    assert sh(f"kaldicheck run echo --password {SECRET}").out == f"--password {SECRET}\n"


def test_a_job_under_cmd_has_none_in_its_log_or_record():
    Path("wav.scp").write_text('u1 ./fetch -H "Authorization: Bearer $CORPUS_TOKEN" u1.wav |\n')
    result = sh(f"CORPUS_TOKEN={SECRET} kaldicheck cmd run.pl log/a.log compute-mfcc-feats scp:wav.scp ark:feats.ark")
    assert (result.status, "fetch" in Path("log/.kaldicheck/a.json").read_text()) == (1, True)
    assert places_with_the_secret(result) == []


def test_a_log_that_shows_one_is_quoted_without_it():
    Path("job.sh").write_text('export API_KEY=$(< token); run.pl log/a.log printenv API_KEY "&&" false')
    Path("token").write_text(SECRET)
    result = sh(f"kaldicheck run --json report.json bash job.sh; {REPORTS}")
    assert places_with_the_secret(result, but=["token"]) == ["a.log"]


def test_a_signed_url_in_a_list():
    Path("wav.scp").write_text(f"u1 ./fetch 'https://host/u1.wav?X-Amz-Signature={SECRET}' |\n")
    result = sh("kaldicheck ark --run-commands --json report.json wav.scp")
    assert (result.status, places_with_the_secret(result, but=["wav.scp"])) == (1, [])


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644])
def test_a_record_is_as_readable_as_its_log(mode):
    sh(f"umask 022; mkdir log; install -m {mode:o} /dev/null log/a.log; kaldicheck cmd run.pl log/a.log true")
    assert stat.S_IMODE(Path("log/.kaldicheck/a.json").stat().st_mode) == mode
