#!/usr/bin/env python3
"""Compare the verdicts of kaldicheck and of Kaldi's validators on damaged directories.

Data directories go to `data --quick` and validate_data_dir.sh; dictionaries and lang directories to `check`, and to
validate_dict_dir.pl and validate_lang.pl (without its determinization test). A verdict may differ only through an
edit that is marked as a deliberate difference; docs/data.md and docs/check.md give the reasons. Exits 1 on any other.
"""

import random
import sys
from collections import Counter
from pathlib import Path

import click
from validation_data import data_cases
from validation_lang import dictionary_cases, lang_cases

KINDS = {"data": data_cases, "dict": dictionary_cases, "lang": lang_cases}


@click.command(help=__doc__)
@click.option(
    "--utils",
    required=True,
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="Kaldi's egs/wsj/s5/utils.",
)
@click.option("--kind", type=click.Choice(list(KINDS)), default="data", show_default=True)
@click.option("--count", default=500, show_default=True, help="Directories to generate.")
@click.option("--seed", default=1, show_default=True)
def main(utils: Path, kind: str, count: int, seed: int) -> None:
    if not (utils / "validate_data_dir.sh").is_file():
        raise click.UsageError(f"{utils} has no validate_data_dir.sh")
    outcomes: Counter[str] = Counter()
    differences: Counter[str] = Counter()
    for number, case in enumerate(KINDS[kind](utils, count, random.Random(seed))):
        side = "only the script fails" if case.we_pass else "only kaldicheck fails"
        if case.script_passes == case.we_pass:
            outcomes["both pass" if case.we_pass else "both fail"] += 1
        elif case.reason:
            outcomes[f"{side}, on purpose"] += 1
            differences[f"{side}: {case.reason}"] += 1
        else:
            outcomes["unexplained"] += 1
            click.echo(f"directory {number}: {side}: {case.description}")
    for name, total in [*sorted(differences.items()), *sorted(outcomes.items())]:
        click.echo(f"{total:5} {name}")
    sys.exit(bool(outcomes["unexplained"]))


if __name__ == "__main__":
    main()
