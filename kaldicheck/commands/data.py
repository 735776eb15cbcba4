"""Whether Kaldi data directories are valid."""

import os

from kaldicheck.datadir.check import Depth, check_directory, describe
from kaldicheck.datadir.directory import (
    Waivers,
    list_directory,
)
from kaldicheck.findings import CannotCheck, Report


def check_data(
    *directories: str | os.PathLike[str],
    no_feats: bool = False,
    no_text: bool = False,
    no_wav: bool = False,
    no_spk_sort: bool = False,
    non_print: bool = False,
    quick: bool = False,
    run_commands: bool = False,
    timeout: float = 60,
    jobs: int | None = None,
) -> Report:
    """Check data directories. The options are those of `kaldicheck data`.

    Relative paths in scp files start from the working directory, as they do for Kaldi.
    """
    if not directories:
        raise CannotCheck("no data directory given")
    if quick and run_commands:
        raise CannotCheck("--quick checks the text files only, so it cannot go with --run-commands")
    paths = [os.fspath(directory) for directory in directories]
    for path in paths:
        list_directory(path)  # a typo in the last one should not wait for the check of the first

    waivers = Waivers(no_feats, no_text, no_wav, no_spk_sort, non_print)
    depth = None if quick else Depth(run_commands, timeout, jobs)
    reports = [check_directory(path, waivers, depth) for path in paths]
    return Report(
        [finding for report in reports for finding in report.findings],
        [table for report in reports for table in report.tables],
        summary=[
            f"{report.facts['path']}: {describe(report.facts)}" + (" (text files only)" if quick else "")
            for report in reports
        ],
        facts={"directories": [report.facts for report in reports]},
        bad_keys=sorted({key for report in reports for key in report.bad_keys}, key=os.fsencode),
    )
