import pytest
from support import sh


def test_valid_paths_are_described(corpus):
    result = sh("kaldicheck check --strict --json report.json data exp/0.mdl exp/tree")
    assert (result.status, result.out.splitlines()[1]) == (0, "exp/0.mdl: GMM model: 5 pdfs, 5 Gaussians, input 39")
    assert [(path["path"], path["kind"]) for path in result.report["facts"]["paths"]] == [
        ("data", "data directory"),
        ("exp/0.mdl", "GMM model"),
        ("exp/tree", "tree"),
    ]


def test_an_error_exits_1(corpus):
    result = sh("truncate -s 100 exp/tree; kaldicheck check --json report.json exp/0.mdl exp/tree")
    assert (result.status, result.codes, result.first["path"]) == (1, ["table-truncated"], "exp/tree")


def test_a_warning_fails_only_under_strict(corpus):
    sh("mkdir -p data/split2/1; touch -d 2001-01-01 data/feats.scp")
    assert [sh(f"kaldicheck check {flag} data").status for flag in ("", "--strict")] == [0, 1]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("data nothing", "nothing does not exist"),
        ("wav", "no known kind"),
        ("/dev/zero", "not a regular file"),
        ("exp/tree --alignments exp", "needs a data directory"),
        ("data --alignments data", "ali.*.gz"),
    ],
)
def test_could_not_check(corpus, arguments, words):
    result = sh(f"kaldicheck check {arguments}")
    assert (result.status, result.out, words in result.err) == (2, "", True)


@pytest.mark.parametrize("scripts", ["path.sh", "path.sh run.sh cmd.sh", "path.sh steps utils"])
def test_a_data_directory_with_scripts_is_checked_and_nothing_is_run(corpus, scripts):
    sh(f"for name in {scripts}; do printf '#!/bin/sh\\ntouch %s/ran' $PWD > data/$name; chmod +x data/$name; done")
    result = sh("truncate -s 5000 mfcc/raw.ark; kaldicheck check --json report.json data")
    assert (result.status, "table-truncated" in result.codes, (corpus / "ran").exists()) == (1, True, False)
    assert {path["kind"] for path in result.report["facts"]["paths"]} == {"data directory", "recipe directory"}


def test_a_data_directory_is_not_sourced_from_within_either(corpus):
    result = sh("cp data/* .; echo 'touch ran' > path.sh; kaldicheck check .")
    assert (result.status, "not checked in full" in result.out, (corpus / "ran").exists()) == (0, True, False)
    assert (sh("kaldicheck check --run-commands .").status, (corpus / "ran").exists()) == (0, True)


def test_a_path_sh_hides_no_manifest(work):
    result = sh("""echo 'touch ran' > path.sh; echo '{"key": "a", "wav": "gone.wav", "txt": "a"}' > data.list
        kaldicheck check --json report.json .""")
    assert (result.status, result.codes[0], (work / "ran").exists()) == (1, "file-missing", False)


def test_a_directory_of_a_model_and_data_is_checked_as_both(corpus):
    assert sh("cp exp/0.mdl data/final.mdl; cp exp/tree data; kaldicheck check --strict data").status == 0
    assert sh("truncate -s 5000 mfcc/raw.ark; kaldicheck check --json report.json data").codes[0] == "table-truncated"


def test_the_commands_of_an_scp_run_only_on_request(corpus):
    sh("sed -i '1s/ .*/ touch ran; cat& |/' data/wav.scp")
    assert ("--run-commands" in sh("kaldicheck check data").out, (corpus / "ran").exists()) == (True, False)
    assert (sh("kaldicheck check --strict --run-commands data").status, (corpus / "ran").exists()) == (0, True)
