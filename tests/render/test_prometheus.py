import os

import pytest

from kaldicheck import check_health
from kaldicheck.render.prometheus import prometheus_text


@pytest.mark.parametrize(("free", "samples"), [(-1, []), (2**64 - 1, []), (0, ["0.0"])])
def test_cephfs_does_not_look_out_of_inodes(work, monkeypatch, free, samples):
    answer = os.statvfs_result((4096, 4096, 100, 50, 50, 28556, free, free, 0, 255))
    monkeypatch.setattr(os, "statvfs", lambda path: answer)
    report = check_health([work])
    lines = prometheus_text(report).decode().splitlines()
    assert [line.split()[-1] for line in lines if f'path_free_inodes{{path="{work}"' in line] == samples
    assert any(finding.code == "inodes-full" for finding in report.findings) == bool(samples)
