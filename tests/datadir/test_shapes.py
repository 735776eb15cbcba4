"""ESPnet's shape files, where no data stands beside them."""

import pytest

from kaldicheck.commands.check import check_paths


@pytest.mark.parametrize(
    ("name", "shape", "found"),
    [
        ("speech_shape", "70,80", []),
        ("speech_shape", "70,83", [("dimension-mismatch", "warning", "u2", 2)]),
        ("feats_shape", "70", [("dimension-mismatch", "warning", "u2", 2)]),
        ("speech_mix_shape", "70,2", []),
    ],
)
def test_shapes_agree_after_their_first_number(tmp_path, name, shape, found):
    (tmp_path / name).write_text(f"u1 50,80\nu2 {shape}\nu3 60,80\n")
    report = check_paths(tmp_path, toolkit="espnet")
    assert [(f.code, f.severity, f.key, f.line) for f in report.findings if f.severity != "note"] == found
