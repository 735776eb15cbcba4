"""Numbers as people write and read them."""

import re
import time

_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB")


def size_text(size: float) -> str:
    """1536 is "1.5 KiB"."""
    power = 0
    while abs(size) >= 1024 and power < len(_UNITS) - 1:
        size, power = size / 1024, power + 1
    return f"{size:.1f} {_UNITS[power]}" if power and size < 10 else f"{size:.0f} {_UNITS[power]}"


def parse_size(text: str) -> int:
    """Bytes in "20G", "1.5 GiB" or "512". Units are powers of 1024, as in df."""
    match = re.fullmatch(r"(\d{1,20}(?:\.\d+)?) ?(?:([KMGTP])(?:I?B)?|B)?", text.strip().upper())
    if not match:
        raise ValueError(f"{text!r} is not a size such as 500M or 20G")
    return int(float(match[1]) * 1024 ** " KMGTP".index(match[2] or " "))


def duration_text(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """ "1 job", "1,200 jobs"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def time_text(when: float) -> str:
    """In this host's time zone."""
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(when))


def elapsed_text(seconds: float) -> str:
    """To the second, for tables and clocks: "8.4 s", "0:02:05", "51:02:05"."""
    if seconds < 60:
        return f"{max(seconds, 0):.1f} s"
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"
