import pytest

from kaldicheck.health.thresholds import SPACE, parse_thresholds

MIB, GIB, TIB = 1 << 20, 1 << 30, 1 << 40


@pytest.mark.parametrize(
    ("free", "total", "severity"),
    [
        (40 * TIB, 500 * TIB, None),
        (100 * GIB, 500 * TIB, "warning"),
        (10 * GIB, 500 * TIB, "error"),
        (GIB, 2 * GIB, None),
        (150 * MIB, 2 * GIB, "warning"),
        (50 * MIB, 2 * GIB, "error"),
    ],
)
def test_the_defaults_suit_small_and_huge_disks(free, total, severity):
    assert SPACE.severity(free, total) == severity


def test_the_default_critical_level_yields_to_a_lower_warning():
    assert parse_thresholds("1%", None).severity(3 * GIB, 100 * GIB) is None
