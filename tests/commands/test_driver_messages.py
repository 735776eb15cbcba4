"""The nnet3 drivers leave paths out of their exceptions, and their command lines give them."""

from pathlib import Path

import pytest
from support import sh

OTHER_DIMENSION = "There is mismatch between featdim/ivector_dim of the current experiment and the provided egs"
NO_DENOMINATOR = "Chain egs generation expects exp/den.fst, exp/normalization.fst and exp/tree to exist."
NO_TARGETS = "Mismatch between num-targets provided to script vs configs"


@pytest.mark.parametrize(
    ("words", "arguments", "code", "path"),
    [
        (OTHER_DIMENSION, "--dir exp --egs.dir=old/egs", "model-mismatch", "old/egs"),
        (OTHER_DIMENSION, "--egs.dir '' --dir=exp", "model-mismatch", "exp/egs"),
        (NO_DENOMINATOR, "--dir exp", "file-missing", "exp/normalization.fst"),
        (NO_TARGETS, "--targets-scp t.scp", "dimension-mismatch", "t.scp"),
    ],
)
def test_the_finding_names_the_path(work, words, arguments, code, path):
    Path("train.py").write_text(f"raise Exception({words!r})\n")
    first = sh(f"mkdir exp; touch exp/den.fst; kaldicheck run --json report.json -- python train.py {arguments}").first
    assert (first["code"], first["path"]) == (code, path)
