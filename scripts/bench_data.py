"""The data that benchmark.py measures on. Each function makes its files in the working directory, once."""

import os
import random
import string
import struct
import subprocess
from collections.abc import Iterable
from pathlib import Path

import numpy as np

_FOOTER = "# Accounting: time=9 threads=1\n# Ended (code {}) at Tue Mar  5 10:00:09 UTC 2024, elapsed time 9 seconds\n"


def _write_table(name: str, count: int, header: bytes, values: int) -> None:
    if os.path.exists(f"{name}.scp"):
        return
    bodies = [header + row.tobytes() for row in np.random.default_rng(0).standard_normal((64, values), np.float32)]
    with open(f"{name}.ark", "wb") as ark, open("partial", "w") as scp:
        for number in range(count):
            ark.write(b"utt%09d " % number)
            scp.write(f"utt{number:09} {name}.ark:{ark.tell()}\n")
            ark.write(bodies[number % len(bodies)])
    os.rename("partial", f"{name}.scp")


def matrices(scale: float) -> None:
    _write_table("plain", int(scale * 2e9 / (300 * 40 * 4)), b"\0BFM " + struct.pack("<bibi", 4, 300, 4, 40), 300 * 40)


def compressed(scale: float) -> None:
    matrices(scale)
    if not os.path.exists("packed.scp"):
        command = ["copy-feats", "--compress=true", "scp:plain.scp", "ark,scp:packed.ark,packed.scp"]
        subprocess.run(command, check=True, capture_output=True)


def vectors(scale: float) -> None:
    _write_table("vectors", int(scale * 500_000), b"\0BFV " + struct.pack("<bi", 4, 128), 128)


def _write_lines(path: str, lines: Iterable[str]) -> None:
    with open(path, "w") as file:
        file.writelines(f"{line}\n" for line in lines)


def data_directory(name: str, count: int) -> None:
    if os.path.exists(name):
        return
    os.mkdir(name)
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 8))) for _ in range(5000)]
    keys = [f"s{number // 100:06}-u{number:08}" for number in range(count)]
    _write_lines(f"{name}/utt2spk", (f"{key} {key[:7]}" for key in keys))
    _write_lines(f"{name}/spk2utt", (" ".join([keys[n][:7], *keys[n : n + 100]]) for n in range(0, count, 100)))
    _write_lines(f"{name}/text", (" ".join([key, *chance.choices(words, k=12)]) for key in keys))
    _write_lines(f"{name}/wav.scp", (f"{key} audio/{key}.wav" for key in keys))
    _write_lines(f"{name}/feats.scp", (f"{key} mfcc/raw.ark:{n * 9000 + 17}" for n, key in enumerate(keys)))
    _write_lines(f"{name}/utt2num_frames", (f"{key} {chance.randint(600, 900)}" for key in keys))
    _write_lines("tokens.txt", ["<blank>", "<unk>", "<space>", *string.ascii_lowercase])


def _said(level: str, line: int, text: str) -> str:
    return f"{level} (gmm-align-compiled[5.5.1172]:main():gmmbin/gmm-align-compiled.cc:{line}) {text}\n"


def _log_start(job: int) -> str:
    command = f"gmm-align-compiled 1.mdl ark:{job}.fsts 'ark:copy-feats scp:{job}.scp ark:- |' 'ark:|gzip -c >{job}.gz'"
    return f"# {command} \n# Started at Tue Mar  5 10:00:00 UTC 2024\n#\n{command} \ncopy-feats scp:{job}.scp ark:- \n"


def long_log(scale: float) -> None:
    """Progress lines, warnings and a trainer's chatter, with one error in the middle."""
    if os.path.exists("long.log"):
        return
    lines = (
        _said("LOG", 127, f"u{n}") + _said("WARNING", 9, f"Retrying u{n}") + f"step {n} loss 1\n" for n in range(5000)
    )
    block = "".join(lines)
    with open("long.log", "w") as log:
        log.write(_log_start(1))
        for number in range(blocks := int(scale * 1e9 / len(block))):
            log.write(
                block + _said("ERROR", 50, "Dim mismatch: data dim = 13 vs. model dim = 39") * (number == blocks // 2)
            )
        log.write(_FOOTER.format(255))


def many_logs(scale: float) -> None:
    """Steps of 100 jobs. One job in ten loses an utterance, and one in a hundred fails."""
    if os.path.exists("exp"):
        return
    progress = "".join(_said("LOG", 127, f"utt{number}") for number in range(40))
    for number in range(int(scale * 50_000)):
        lost, fails = number % 10 == 0, number % 100 == 7
        ending = _said("WARNING", 99, f"Did not successfully decode file utt{number}, len = 9") * lost
        ending += _said("LOG", 139, f"Done {40 - lost}, errors on {int(lost)}")
        if fails:
            ending = _said("ERROR", 50, "Dim mismatch: data dim = 13 vs. model dim = 39")
        path = Path(f"exp/{number // 5000}/log/align.{number // 100}.{number % 100 + 1}.log")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(_log_start(number % 100 + 1) + progress + ending + _FOOTER.format(255 * fails))
