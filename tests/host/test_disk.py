import os

import pytest

from kaldicheck.host.disk import disk_state, disk_usage


@pytest.mark.parametrize(("free", "expected"), [(-1, (0, 0)), (2**64 - 1, (0, 0)), (0, (28556, 0)), (9, (28556, 9))])
@pytest.mark.parametrize("measure", [disk_state, disk_usage])
def test_inodes_that_are_made_on_demand_are_not_counted(monkeypatch, measure, free, expected):
    answer = os.statvfs_result((4096, 4096, 100, 50, 40, 28556, free, free, 0, 255))
    monkeypatch.setattr(os, "statvfs", lambda path: answer)
    disk = measure("/")
    assert (disk.total_inodes, disk.free_inodes, disk.total, disk.free) == (*expected, 100 * 4096, 40 * 4096)
