"""The data that benchmark.py measures on. Each function makes its files in the working directory, once."""

import gzip
import os
import random
import string
import struct
import subprocess
from collections.abc import Iterable
from pathlib import Path

import numpy as np

_FOOTER = "# Accounting: time=9 threads=1\n# Ended (code {}) at Tue Mar  5 10:00:09 UTC 2024, elapsed time 9 seconds\n"


def _write_table(name: str, count: int, header: bytes, rows: int, dim: int) -> None:
    if os.path.exists(f"{name}.scp"):
        return
    # Values drift as features do. On white noise copy-feats decodes slowly, which would flatter kaldicheck.
    values = np.random.default_rng(0).standard_normal((64 * rows, dim), np.float32).cumsum(axis=0)
    bodies = [header + row.tobytes() for row in values.reshape(64, -1)]
    with open(f"{name}.ark", "wb") as ark, open("partial", "w") as scp:
        for number in range(count):
            ark.write(b"utt%09d " % number)
            scp.write(f"utt{number:09} {name}.ark:{ark.tell()}\n")
            ark.write(bodies[number % len(bodies)])
    os.rename("partial", f"{name}.scp")


def matrices(scale: float) -> None:
    _write_table("plain", int(scale * 2e9 / (300 * 40 * 4)), b"\0BFM " + struct.pack("<bibi", 4, 300, 4, 40), 300, 40)


def compressed(scale: float) -> None:
    matrices(scale)
    if not os.path.exists("packed.scp"):
        command = ["copy-feats", "--compress=true", "scp:plain.scp", "ark,scp:packed.ark,packed.scp"]
        subprocess.run(command, check=True, capture_output=True)


def vectors(scale: float) -> None:
    _write_table("vectors", int(scale * 500_000), b"\0BFV " + struct.pack("<bi", 4, 128), 1, 128)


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


def lang(name: str, scale: float) -> None:
    """200,000 words of 3 to 10 phones, by utils/prepare_lang.sh. With no G.fst, which slows only the validator."""
    if os.path.exists(name):
        return
    chance, phones = random.Random(0), [f"p{number}" for number in range(40)]
    entries = (" ".join([f"w{n}", *chance.choices(phones, k=chance.randint(3, 10))]) for n in range(int(2e5 * scale)))
    os.makedirs(source := f"{name}.dict", exist_ok=True)
    _write_lines(f"{source}/lexicon.txt", ["<unk> sil", *entries])
    _write_lines(f"{source}/nonsilence_phones.txt", phones)
    _write_lines(f"{source}/silence_phones.txt", ["sil"])
    _write_lines(f"{source}/optional_silence.txt", ["sil"])
    _write_lines("path.sh", ["export LC_ALL=C PATH=$PWD/utils:$PATH"])
    command = ["utils/prepare_lang.sh", source, "<unk>", f"{name}.work", f"{name}.partial"]
    subprocess.run(command, check=True, capture_output=True)
    os.rename(f"{name}.partial", name)


def arpa(name: str, scale: float) -> None:
    """A gzipped trigram LM of 200,000 words and 5 million n-grams."""
    if os.path.exists(name):
        return
    words = max(int(2e5 * scale), 3)
    counts = {1: words, 2: 12 * words, 3: 12 * words}
    marks = {0: "<s>", 1: "</s>"}
    with gzip.open("partial", "wt", compresslevel=1) as file:
        file.write("\\data\\\n" + "".join(f"ngram {order}={count}\n" for order, count in counts.items()))
        for order, count in counts.items():
            file.write(f"\n\\{order}-grams:\n")
            backoff = "\t-0.31415" if order < 3 else ""
            for n in range(count):
                ngram = marks.get(n, f"w{n}") if order == 1 else f"w{n // 12} " * (order - 1) + f"w{n * 7 % words}"
                file.write(f"-{1 + n % 4}.{n % 99991}\t{ngram}{backoff}\n")
        file.write("\n\\end\\\n")
    os.rename("partial", name)


def graph(name: str, scale: float) -> None:
    """A const FST, as utils/mkgraph.sh writes, of 5 million states with two arcs each: 260 MB."""
    if os.path.exists(name):
        return
    states, step = int(5e6 * scale), 1 << 20
    blocks = [(start, min(start + step, states)) for start in range(0, states, step)]
    with open("partial", "wb") as file:
        file.write(
            struct.pack("<ii5si8siiQqqq", 2125659606, 5, b"const", 8, b"standard", 2, 0, 1, 0, states, 2 * states)
        )
        for start, end in blocks:  # final weight, first arc, arcs, and those with an epsilon on either side
            rows = np.outer(np.arange(start, end), [0, 2, 0, 0, 0]) + np.array([0, 0, 2, 0, 0])
            file.write(rows.astype("<i4").tobytes())
        for start, end in blocks:  # labels, weight, next state
            rows = np.outer(np.arange(start, end).repeat(2), [0, 0, 0, 1]) + np.array([1, 1, 0, 0])
            file.write(rows.astype("<i4").tobytes())
    os.rename("partial", name)
