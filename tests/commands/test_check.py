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
