#!/usr/bin/env python3
"""Damage each input of each step of a small training on the example corpus, and see whether `run` names that file.

A damage counts if the step then fails with pipefail. It is named if the first finding's path, message or advice has
the file's path. Needs kaldicheck and Kaldi on PATH.
"""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import click

_PREPARE = Path(__file__).resolve().parent.parent / "egs/tones/prepare.sh"
_MORE_FILES = r"""mkdir conf lang; echo --dither=0 > conf/mfcc.conf
{ for phone in 1 2 3 4 5; do echo 0 0 $phone $phone; done; echo 0; } |
  fstcompile | fstarcsort --sort_type=olabel > lang/L.fst
awk '{ print $1, NR % 5 + 1, NR % 3 + 1 }' data/utt2spk > data/text.int"""
_CMVN = "apply-cmvn --utt2spk=ark:data/utt2spk scp:data/cmvn.scp scp:data/feats.scp ark:-"
_FEATURES = f"'ark:{_CMVN} | add-deltas ark:- ark:- |'"
# Each step, in order, with the files that it reads.
_STEPS = {
    "compute-mfcc-feats --config=conf/mfcc.conf scp:data/wav.scp ark:mfcc/new.ark": (
        "conf/mfcc.conf data/wav.scp wav/spk2_03.wav"
    ),
    "gmm-init-mono exp/topo 39 exp/0.mdl exp/tree": "exp/topo",
    "compile-train-graphs exp/tree exp/0.mdl lang/L.fst ark:data/text.int 'ark:| gzip -c > exp/fsts.gz'": (
        "exp/tree exp/0.mdl lang/L.fst data/text.int"
    ),
    f"gmm-align-compiled exp/0.mdl 'ark:gunzip -c exp/fsts.gz |' {_FEATURES} ark:exp/ali.ark": (
        "exp/0.mdl exp/fsts.gz data/utt2spk data/cmvn.scp data/feats.scp mfcc/raw.ark mfcc/cmvn.ark"
    ),
    f"gmm-acc-stats-ali exp/0.mdl {_FEATURES} ark:exp/ali.ark exp/0.acc": "exp/0.mdl exp/ali.ark",
    "gmm-est exp/0.mdl 'gmm-sum-accs - exp/0.acc |' exp/1.mdl": "exp/0.mdl exp/0.acc",
    "ali-to-phones exp/1.mdl ark:exp/ali.ark ark:- | copy-int-vector ark:- ark:exp/phones.ark": "exp/1.mdl exp/ali.ark",
}
_DAMAGES = {
    "removed": "rm {0}",
    "emptied": ": > {0}",
    "cut": "truncate -s $(($(stat -c %s {0}) / 2)) {0}",
    "replaced": "cp $([ {0} = exp/tree ] && echo exp/0.mdl || echo exp/tree) {0}",
}


def bash(script: str, place: Path) -> None:
    command = ["bash", "-o", "pipefail", "-c", f"ulimit -c 0; {script}"]
    subprocess.run(command, cwd=place, capture_output=True, check=True)


def first_finding(step: str, place: Path) -> dict[str, str | None] | None:
    """None if the step does without that file."""
    command = ["kaldicheck", "run", "--keep-status", "--json", "report.json", "bash", "-o", "pipefail", "-c", step]
    if subprocess.run(command, cwd=place, capture_output=True, check=False).returncode == 0:
        return None
    finding: dict[str, str | None] = json.loads((place / "report.json").read_bytes())["findings"][0]
    return finding


@click.command(help=__doc__)
def main() -> None:
    failures = named = 0
    with tempfile.TemporaryDirectory() as scratch:
        valid, damaged = Path(scratch, "valid"), Path(scratch, "damaged")
        valid.mkdir()
        subprocess.run(["bash", _PREPARE], cwd=valid, capture_output=True, check=True)
        for script in (_MORE_FILES, *_STEPS):
            bash(script, valid)
        trials = [(step, file, kind) for step, files in _STEPS.items() for file in files.split() for kind in _DAMAGES]
        for step, file, kind in trials:
            shutil.rmtree(damaged, ignore_errors=True)
            shutil.copytree(valid, damaged)
            bash(_DAMAGES[kind].format(file), damaged)
            if finding := first_finding(step, damaged):
                is_named = any(file in (finding[field] or "") for field in ("path", "message", "advice"))
                failures, named = failures + 1, named + is_named
                if not is_named:
                    click.echo(f"{file} {kind}, {step.split()[0]}: [{finding['code']}] {finding['message']}")
    click.echo(f"{named} of {failures} failures name the damaged file")


if __name__ == "__main__":
    main()
