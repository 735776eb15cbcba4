"""The manifests that benchmark.py measures `data --quick` on, beside `lhotse validate`."""

import gzip
import json
import os
import random
import shutil
import string
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

_LINES = 500_000
_RATE = 16000
_KINDS = ("cuts", "recordings", "supervisions")

Row = tuple[str, str, dict[str, str], Callable[[], object]]  # name, command, peers, and what makes the data


def _entries(count: int) -> Iterator[dict[str, Any]]:
    """One of each kind for every utterance, as lhotse's recipe for LibriSpeech writes them."""
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_uppercase, k=chance.randint(2, 8))) for _ in range(5000)]
    for number in range(count):
        speaker, samples = f"{number // 100:06}", chance.randrange(2 * _RATE, 16 * _RATE, 80)
        key, seconds = f"{speaker}-{number:08}", samples / _RATE
        source = {"type": "file", "channels": [0], "source": f"/corpus/train/{speaker}/{key}.flac"}
        recording = {"id": key, "sources": [source], "sampling_rate": _RATE, "num_samples": samples}
        recording |= {"duration": seconds, "channel_ids": [0]}
        span = {"start": 0.0, "duration": seconds, "channel": 0}
        said = {"text": " ".join(chance.choices(words, k=int(2.5 * seconds))), "language": "English"}
        supervision = {"id": key, "recording_id": key, **span, **said, "speaker": speaker}
        cut = {"id": f"{key}-0", **span, "supervisions": [supervision], "recording": recording, "type": "MonoCut"}
        yield {"cuts": cut, "recordings": recording, "supervisions": supervision}


def manifest(path: str, kind: str, count: int) -> None:
    if os.path.exists(path):
        return
    with gzip.open("partial", "wt", compresslevel=4) as file:
        file.writelines(json.dumps(entries[kind]) + "\n" for entries in _entries(count))
    os.rename("partial", path)


def rows(scale: float) -> Iterator[Row]:
    """The peer is measured if `lhotse` is on PATH, but not at ten times the size, for it holds all in memory."""
    for kind, times in [*((kind, 1) for kind in _KINDS), ("cuts", 10)]:
        name = kind if times == 1 else f"{kind}-{times}x"
        path = f"{name}.jsonl.gz"
        peers = {"lhotse validate": f"lhotse validate {path}"} if times == 1 and shutil.which("lhotse") else {}
        yield name, f"kaldicheck data --quick {path}", peers, partial(manifest, path, kind, int(_LINES * scale * times))
