#!/usr/bin/env python3
"""Encode audio in many ways, cut each file at random bytes, and count the cuts that kaldicheck finds.

It uses those of sox, flac, lame, oggenc, opusenc and ffmpeg that are on PATH. It fails if a whole file is refused.
"""

import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from kaldicheck import check_tables

_FFMPEG = "ffmpeg -v error -i in.wav"
_PIPED = "sox in.wav -t raw - | sox -V1 -t raw -r 16000 -b 16 -e signed -c 1 -"
_ENCODERS = {  # each reads in.wav and writes {}
    "16-bit.wav": "cp in.wav {}",
    "24-bit.wav": "sox in.wav -b 24 {}",
    "float-6-channels.wav": "sox in.wav -e float -c 6 {}",
    "mu-law.wav": "sox in.wav -e mu-law {}",
    "adpcm.wav": "sox in.wav -e ima-adpcm {}",
    "ffmpeg-rf64.wav": f"{_FFMPEG} -rf64 always {{}}",
    "sox.sph": "sox in.wav {}",
    "sox.aiff": "sox in.wav {}",
    "sox.au": "sox in.wav {}",
    "ffmpeg.caf": f"{_FFMPEG} {{}}",
    "ffmpeg.w64": f"{_FFMPEG} {{}}",
    "flac.flac": "flac -s -o {} in.wav",
    "ffmpeg-stereo-24.flac": f"{_FFMPEG} -ac 2 -sample_fmt s32 {{}}",
    "sox-piped.flac": f"{_PIPED} -t flac - | cat > {{}}",
    "ffmpeg-piped.flac": f"{_FFMPEG} -f flac - | cat > {{}}",
    "oggenc.ogg": "oggenc -Q -o {} in.wav",
    "ffmpeg-piped.ogg": f"{_FFMPEG} -c:a libvorbis -f ogg - | cat > {{}}",
    "opusenc.opus": "opusenc --quiet in.wav {}",
    "ffmpeg.opus": f"{_FFMPEG} {{}}",
    "lame-vbr-tags.mp3": "lame --quiet -V5 --add-id3v2 --tt title --tc '' in.wav {}",
    "ffmpeg-48k.mp3": f"{_FFMPEG} -ar 48000 {{}}",
    "lame-no-xing.mp3": "lame --quiet -t --resample 44.1 in.wav {}",
    "ffmpeg-piped-vbr.mp3": f"{_FFMPEG} -q:a 4 -f mp3 - | cat > {{}}",
    "sox-piped.wav": f"{_PIPED} -t wav - | cat > {{}}",
    "sox-piped-24-bit.wav": f"{_PIPED} -b 24 -t wav - | cat > {{}}",
    "ffmpeg-piped-float.wav": f"{_FFMPEG} -c:a pcm_f32le -f wav - | cat > {{}}",
}


def _count_found(whole: Path, cuts: int, chance: random.Random) -> int:
    data = whole.read_bytes()
    paths = [whole.with_name(f"cut{number}{whole.suffix}") for number in range(cuts)]
    for path in paths:
        path.write_bytes(data[: chance.randrange(len(data))])
    scp = whole.with_name("cut.scp")
    scp.write_text("".join(f"{path.stem} {path}\n" for path in paths))
    found = sum(finding.count or 1 for finding in check_tables(scp, toolkit="espnet").findings)
    for path in paths:
        path.unlink()
    return found


@click.command(help=__doc__)
@click.option("--cuts", default=1000, show_default=True, help="Of each file.")
@click.option("--seed", default=0, show_default=True)
def main(cuts: int, seed: int) -> None:
    chance, refused = random.Random(seed), 0
    with tempfile.TemporaryDirectory() as work:
        synth = "sox -R -n -r 16000 -b 16 in.wav synth 3.21 pinknoise tremolo 3 90 vol 0.5"
        subprocess.run(synth, shell=True, cwd=work, check=True)
        for name, command in _ENCODERS.items():
            if not shutil.which(command.split()[0]):
                continue
            subprocess.run(command.format(name), shell=True, cwd=work, check=True, stdin=subprocess.DEVNULL)
            (scp := Path(work, "whole.scp")).write_text(f"whole {work}/{name}\n")
            if findings := check_tables(scp, toolkit="espnet", decode_audio=True).findings:
                refused += 1
                click.echo(f"{name:26}FALSE ALARM: {findings[0].message}")
            else:
                click.echo(f"{name:26}{_count_found(Path(work, name), cuts, chance):6,} of {cuts:,} cuts found")
    sys.exit(refused > 0)


if __name__ == "__main__":
    main()
