"""Tables of every kind, as Kaldi writes them and damaged: the verdicts agree with what Kaldi's readers do."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support import ROOT

from kaldicheck import check_tables

ALIGNMENT = "4 3 3 3 3 3 3 3 16 15 15 15 15 15 15 15 2 1 1 1 1 1 1 1"
LOG = "LOG (ali-to-pdf[5.5]:main():ali-to-pdf.cc:68) Converted 9 alignments"

pytestmark = pytest.mark.usefixtures("work")


@pytest.fixture(scope="module")
def scripts(kaldi, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "scripts")
        import compare_tables
        import table_samples
    table_samples.prepare(inputs := tmp_path_factory.mktemp("samples"))
    return compare_tables, table_samples, inputs


@pytest.fixture
def samples(scripts, work):
    shutil.copytree(scripts[2], work, dirs_exist_ok=True)
    return scripts[1]


def table_of(lines):
    Path("t.ark").write_text("".join(f"u{number} {line}\n" for number, line in enumerate(lines)))
    return check_tables("ark:t.ark")


def test_whatever_kaldi_writes_is_valid_and_is_not_when_cut(samples):
    for kind, about in samples.KINDS.items():
        for form in about.forms:
            archive, scp = samples.write(kind, form, Path())
            for specifier in ("ark:t.ark", "scp:t.scp")[: 2 if scp else 1]:
                assert check_tables(specifier).findings == [], (kind, form, specifier)
            Path("t.ark").write_bytes(archive[:-4])
            assert check_tables("ark:t.ark").findings[0].code == "table-truncated", (kind, form)


@pytest.mark.parametrize("kind", ["alignment", "gselect", "posterior", "compact lattice", "nnet2 egs", "chain egs"])
@pytest.mark.usefixtures("samples")
def test_what_kaldi_refuses_is_not_called_valid(scripts, kind):
    cases = list(scripts[0].cases(kind, rounds=1, answers={}))
    assert sum(case.kaldi == "refused" for case in cases) > 10
    assert [(case.table, case.damage) for case in cases if case.is_missed or case.is_false_alarm] == []


@pytest.mark.parametrize("form", ["ark", "ark,t"])
def test_egs_of_language_models_and_merged_chain_egs_are_valid(samples, form):
    samples.write("unconstrained egs", "binary", Path())
    samples.run(
        f"nnet3-chain-merge-egs --minibatch-size=3 ark:t.ark {form}:merged.ark\n"
        "sed 's/^[^ ]*/1.0/; s/ \\([123]\\)/ 1\\1/g' words |"
        f" rnnlm-get-egs --vocab-size=20 --bos-symbol=1 --eos-symbol=2 --brk-symbol=3 --num-samples=0"
        f" --num-chunks-per-minibatch=2 --chunk-length=4 - {form}:rnnlm.ark",
        Path(),
    )
    report = check_tables(["merged.ark", "rnnlm.ark"])
    assert (report.findings, [table.object for table in report.tables]) == ([], ["egs", "egs"])


def test_htk_features_have_the_shape_that_kaldi_reads(samples):
    samples.write("htk", "binary", Path())
    shapes = subprocess.getoutput("copy-feats --htk-in ark:t.ark ark:- 2>/dev/null | matrix-dim ark:- 2>/dev/null")
    rows, columns = zip(*re.findall(r"\s(\d+)\s+(\d+)$", shapes, re.M), strict=True)
    (table,) = check_tables("ark:t.ark").tables
    assert (table.object, table.frames, {str(table.dim)}) == ("htk", sum(map(int, rows)), set(columns))


@pytest.mark.parametrize(
    ("usual", "odd", "severity"),
    [
        ("4 4 7", f"4 4{LOG}", "error"),
        ("the cat", f"the {LOG}", "error"),
        (ALIGNMENT, "4 3 3 Killed", "error"),
        (ALIGNMENT, "4 3 99999999999", "error"),
        ("1 2 ; 3 4 ;", "1 2 ; 3", "error"),
        ("1 10 ; 2 10", "1 10 ; 2", "error"),
        ("17 230 9 4", "17 230 9u6 17 230", "warning"),
    ],
)
def test_a_line_of_other_text_is_named(usual, odd, severity):
    (finding,) = table_of([*[usual] * 5, odd, *[usual] * 2]).findings
    assert (finding.code, finding.severity, finding.keys) == ("table-corrupt", severity, ["u5"])


@pytest.mark.parametrize(
    ("usual", "other"),
    [
        ("1 2 3 4", "1 oh 3 [noise]"),
        ("2024 10 911", "the 3rd of 12.5 ; 10:30"),
        ("1034", "spk7"),
        (" ".join("31415926535897932384626433"), "3 1 oh 4"),
        (" ".join(map(str, range(1000, 1040))), "b_1 b_2 b_3"),
        ("12 0 10", "12 10 12.5"),
        ("the cat", "[ 1 2 ]"),
        ("the cat", "<Example> of a word"),
    ],
)
def test_words_that_are_mostly_numbers_stay_valid(usual, other):
    assert table_of([*[usual] * 9, other]).findings == []
