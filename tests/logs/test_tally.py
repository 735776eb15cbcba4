import re

import pytest

from kaldicheck.kaldi.table import lines, row_of
from kaldicheck.logs.reading import TALLY_LINE
from kaldicheck.logs.tally import Tally, read_tally


@pytest.mark.parametrize(
    ("program", "line", "expected"),
    [
        (
            "ivector-extract",
            "Done 4 speakers; 1 with errors.  30 utterances were processed, 10 with errors.",
            Tally(30, 10),
        ),
        ("compute-mfcc-feats", "Done 38 out of 40 utterances.", Tally(38, 2)),
        ("lattice-align-words", "Successfully aligned 0 lattices; 40 had errors.", Tally(0, 40)),
        ("gmm-align-compiled", "Done 30, errors on 10", Tally(30, 10)),
        ("apply-cmvn", "Applied cepstral mean normalization to 30 utterances, errors on 10", Tally(30, 10)),
        ("copy-feats", "Copied 40 feature matrices.", Tally(40)),
        ("gmm-est", "Overall avg like per frame = -97 over 5367 frames.", None),
        ("lattice-union", "Total 9lattices written. Computed union for 4 pairs of lattices. Missing second", None),
        ("lattice-oracle", "Overall %WER 10 [ 4 / 40, 1 insertions, 2 deletions, 1 substitutions ]", None),
        ("subset-feats", "Wrote 5 out of 40 utterances.", None),
        ("acc-lda", "Processed 7 files, errors on 3", Tally(7, 3)),  # as another version might word it
        ("my-own-feats", "Done 7 files, 3 with errors.", Tally(7, 3)),
    ],
)
def test_counts(program, line, expected):
    assert read_tally(program, line) == expected


def test_every_tally_is_found_among_the_lines_of_a_log():
    for program in lines():
        for pattern in row_of(program).tallies:
            body = re.sub(r"{\w+}", "3", pattern)
            assert TALLY_LINE.match(f"\nLOG ({program}[5.5]:main():a.cc:1) {body}".encode()), pattern
            assert read_tally(program, body), pattern
