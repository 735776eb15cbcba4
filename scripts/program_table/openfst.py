"""Rows for OpenFst's programs, from what the installed ones print: their source is no part of Kaldi's."""

import re
import subprocess
from collections.abc import Collection
from pathlib import Path


def rows(directory: Path, of_kaldi: Collection[str]) -> dict[str, list[str]]:
    programs = (path for path in directory.iterdir() if re.fullmatch(r"(?:fst|far|m?pdt)[a-z]+", path.name))
    return {program.name: _row(program) for program in programs if program.name not in of_kaldi}


def _row(program: Path) -> list[str]:
    printed = subprocess.run([program, "--help"], capture_output=True, text=True, check=False)
    text = printed.stdout + printed.stderr
    usage = re.search(rf"{re.escape(str(program))} (.*)", text)
    words = [_argument(match) for match in re.finditer(r"(\[*)([\w.]*\w)( ?\.\.\.)?", usage[1] if usage else "")]
    for option in re.findall(r"--((?:save_|relabel_)?[ios]?symbols): type = (?:std::)?string", text):
        words.append(f"--{option.replace('_', '-')}={'out' if option.startswith('save') else 'in'}:symbols")
    return words


def _argument(match: re.Match[str]) -> str:
    name = match[2]
    is_output = name.startswith(("out", "distance")) or (name.startswith(("text", "binary")) and match.start() > 0)
    kind = "text" if re.search(r"text|txt", name) else "fst" if name.endswith(("fst", "pdt")) else "other"
    use = f"{'out' if is_output else 'in'}:{kind}"
    return f"{use}..." if match[3] else f"[{use}]" if match[1] else use
