"""Text in columns."""

from collections.abc import Container, Sequence


def aligned(rows: Sequence[Sequence[str]], right: Container[int]) -> list[str]:
    """`right` has the columns of figures."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(cell.rjust(widths[n]) if n in right else cell.ljust(widths[n]) for n, cell in enumerate(row)).rstrip()
        for row in rows
    ]


def shortened(text: str, length: int) -> str:
    """Without its middle."""
    return text if len(text) <= length else f"{text[: length // 2 - 3]} ... {text[-(length // 2 - 2) :]}"
