"""Seeded damage to one file. It knows the formats of files, and none of the rules that check them."""

import gzip
import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

_AUDIO = (".wav", ".flac", ".ogg", ".mp3")
_BINARY = (*_AUDIO, ".ark", ".npy", ".lca")


def damage(root: Path, pattern: str, chance: random.Random) -> str:
    """Returns what was done."""
    files = sorted(path for path in root.glob(pattern) if path.is_file())
    binary, text = ([path for path in files if (path.suffix in _BINARY) == wanted] for wanted in (True, False))
    path = chance.choice(binary if binary and chance.random() < 0.35 else text)
    if path.suffix in _AUDIO and chance.random() < 0.4:
        how = _other_audio(path, chance)
    elif path.suffix in _BINARY or chance.random() < 0.15:
        how = _in_bytes(path, chance)
    else:
        is_zipped = path.suffix == ".gz"
        lines = (gzip.decompress(path.read_bytes()) if is_zipped else path.read_bytes()).splitlines(keepends=True)
        how = (_in_field if is_zipped and chance.random() < 0.7 else _in_lines)(lines, chance)
        path.write_bytes(gzip.compress(b"".join(lines)) if is_zipped else b"".join(lines))
    return f"{path.relative_to(root)}: {how}"


def _other_audio(path: Path, chance: random.Random) -> str:
    samples, rate = soundfile.read(path)
    others = {
        "half the rate": (samples[::2], rate // 2),
        "half the length": (samples[: len(samples) // 2], rate),
        "twice the length": (np.concatenate([samples, samples]), rate),
        "one more channel": (np.column_stack([samples, samples])[:, : samples.ndim + 1], rate),
    }
    how = chance.choice(list(others))
    soundfile.write(path, *others[how])
    return how


def _in_bytes(path: Path, chance: random.Random) -> str:
    data = path.read_bytes()
    at = chance.randrange(len(data))
    others = {
        "deleted": b"",
        "emptied": b"",
        "cut": data[:at],
        "zeros from a point on": data[:at].ljust(len(data), b"\0"),
        "start lost": data[chance.randint(1, 20) :],
        "a page of HTML": b"<html>Not found</html>\n",
    }
    how = chance.choice(list(others))
    path.write_bytes(others[how])
    if how == "deleted":
        path.unlink()
    return how


def _in_lines(lines: list[bytes], chance: random.Random) -> str:
    index = chance.randrange(len(lines))
    line, rest = lines[index], lines[index + 1 :]
    at = chance.randrange(len(line) - 1)
    others = {
        "line lost": rest,
        "line twice": [line, line, *rest],
        "line moved to the end": [*rest, line],
        "blank line": [b"\n", line, *rest],
        "line cut": [line[:at] + b"\n", *rest],
        "lines joined": [line[:-1], *rest],
        "first field only": [line.split()[0] + b"\n", *rest],
        "field added": [line[:-1] + b" 7\n", *rest],
        "character changed": [line[:at] + chance.choice([b"x", b"9", b" ", b","]) + line[at + 1 :], *rest],
        "Latin-1": [line[:at] + b"\xe9" + line[at:], *rest],
        "byte order mark": [b"\xef\xbb\xbf" + line, *rest],
        "CRLF": [one.replace(b"\n", b"\r\n") for one in (line, *rest)],
    }
    how = chance.choice(list(others))
    lines[index:] = others[how]
    return how


def _fields(value: Any) -> Iterator[tuple[dict[str, Any], str]]:
    if isinstance(value, dict):
        yield from ((value, name) for name in value)
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _fields(part)


def _in_field(lines: list[bytes], chance: random.Random) -> str:
    index = chance.randrange(len(lines))
    entry = json.loads(lines[index])
    holder, name = chance.choice(list(_fields(entry)))
    value = holder.pop(name)
    others: dict[str, dict[str, Any]] = {"lost": {}, "renamed": {f"{name}_": value}, "null": {name: None}}
    if isinstance(value, int | float):
        changed = {"quoted": str(value), "doubled": 2 * value, "plus one": value + 1, "negative": -1, "zero": 0}
    elif isinstance(value, str):
        changed = {"a number": 7, "changed": f"{value}x", "emptied": ""}
    else:
        changed = {"emptied": type(value)(), "a string": "x"}
    others |= {how: {name: other} for how, other in changed.items()}
    how = chance.choice(list(others))
    holder |= others[how]
    lines[index] = json.dumps(entry).encode() + b"\n"
    return f"{name} {how}"
