"""The few utterances that every layout is made of."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

RATE = 16000
WORDS = ("red", "green", "blue", "café")
TEXTS = {f"s{n // 3}-u{n}": " ".join(WORDS[: 1 + n % 4]) for n in range(6)}


@dataclass(frozen=True)
class Layout:
    """Both functions work in the current directory."""

    make: Callable[[], None]
    load: Callable[[], None]  # raises if the toolkit refuses the data
    paths: list[str]  # for `kaldicheck data`
    damaged: str = "**/*"  # the files that may be damaged


def signal(key: str, channels: int = 1) -> NDArray[np.float64]:
    chance = np.random.default_rng(zlib.crc32(key.encode()))
    samples = int(chance.integers(RATE, 2 * RATE))
    return chance.uniform(-0.3, 0.3, (samples, channels) if channels > 1 else samples)
