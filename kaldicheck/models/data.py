"""A data directory: the check of `kaldicheck data`, its splits, and what comparisons need of it."""

import os
from collections.abc import Container
from dataclasses import replace

from kaldicheck import codes
from kaldicheck.datadir.check import Depth, check_directory, describe
from kaldicheck.datadir.directory import Waivers
from kaldicheck.findings import MAX_LISTED_KEYS, Finding
from kaldicheck.models.context import Context
from kaldicheck.models.files import list_names, open_file
from kaldicheck.models.recipe.config import check_feature_configs
from kaldicheck.models.record import Checked, Sample, fault
from kaldicheck.models.splits import check_splits
from kaldicheck.models.table import check_table, scan

DATA_DIRECTORY = "data directory"


def is_data_directory(sample: Sample) -> bool:
    """Other directories keep copies of utt2spk and segments, but none of audio or features."""
    return bool(sample.names & {"wav.scp", "feats.scp"}) or {"utt2spk", "text"} <= sample.names


def check_data_directory(path: str, context: Context) -> Checked:
    """A missing text, wav.scp or feats.scp is no fault here: only a comparison knows whether it is needed."""
    checked = Checked(path, DATA_DIRECTORY)
    names = list_names(checked, context)
    if not checked.valid or context.out_of_time(path):
        return checked
    waivers = Waivers("feats.scp" not in names, "text" not in names, "wav.scp" not in names, False, False)
    # The full check has no deadline, and takes the paths inside scp files from our own working directory.
    in_full = context.deadline is None and context.cwd is None
    report = check_directory(context.resolve(path), waivers, Depth(False, context.timeout, None) if in_full else None)
    checked.facts = {name: value for name, value in report.facts.items() if name != "path"}
    checked.findings, checked.tables = list(map(_reworded, report.findings)), report.tables
    if not in_full and "feats.scp" in names:
        checked.facts["dim"] = checked.include(
            "feats.scp", check_table(checked.path_of("feats.scp"), context, certain_only=True)
        ).facts["dim"]
    checked.description = describe(checked.facts)
    if checked.valid:
        check_splits(checked, names, context)
    checked.findings += check_feature_configs(path, context)
    return checked


def _reworded(finding: Finding) -> Finding:
    """`check` has none of the options of `data`, and does not know whether the directory is to be split."""
    if finding.code == codes.ONE_SPEAKER:
        return replace(finding, severity="note")
    if finding.code == codes.UNCHECKED and finding.severity == "note":
        return replace(finding, advice="`kaldicheck data --run-commands` runs the commands of an scp file")
    return finding


def utterances(data: Checked, context: Context) -> list[str]:
    try:
        with open_file(data.path_of("utt2spk"), context) as file:
            return [os.fsdecode(words[0]) for line in file if (words := line.split(None, 1))]
    except OSError:
        return []


def frame_counts(data: Checked, context: Context) -> dict[str, int]:
    """From the headers of the features."""
    if data.content is None:
        data.content = dict(scan(data.path_of("feats.scp"), context, quick=True).lengths())
    return dict(data.content)


def with_keys(finding: Finding, keys: list[str]) -> Finding:
    finding.key, finding.keys, finding.count = keys[0], keys[:MAX_LISTED_KEYS], len(keys)
    return finding


def missing_utterances(
    data: Checked, keys: list[str], path: str, present: Container[str], noun: str, advice: str
) -> Finding | None:
    """`keys` are the utterances of `data`, and `present` those for which `path` has a `noun`."""
    missing = [key for key in keys if key not in present]
    if not missing:
        return None
    problem = f"has no {noun} for {len(missing):,} of the {len(keys):,} utterances of {data.path}, such as {missing[0]}"
    return with_keys(fault(codes.KEY_MISSING, path, problem, advice), missing)
