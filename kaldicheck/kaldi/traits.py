"""How programs behave. Kaldi's and OpenFst's have their traits in the table; the tools that recipes use, here."""

from typing import Literal

from kaldicheck.kaldi.programs import has_kaldi_name, is_known_program

Trait = Literal[
    "answers",  # =STATUSES: these exit statuses answer a question, and are no failure
    "describes",  # prints facts about a file, so a script that discards them asks whether the file is of its kind
    "stops-early",  # may leave the rest of its input unread
    "subsets",  # passes on only some records, by design
    "filters",  # =OPTION: leaves out the records beyond the limit that this option sets
    "only-warns",  # no tally counts the records that it leaves out, but it warns of each
    "backs-off",  # takes from another table the records that its input lacks
    "mixes-dimensions",  # in a build without assertions, sums up features of different dimensions without a word
    "names-tables",  # takes its inputs as NAME=RSPECIFIER
    "converts",  # turns the first file that it names into what Kaldi reads
    "delegates",  # runs another command on its own streams
    "submits",  # a scheduler's client; if it waits for its job, it exits with the job's status
    "idles",  # scripts start it in the background, and kill it when they are done with it
    "tidies",  # scripts run it after a failure, to clean up or to tell
    "may-fail",  # valid scripts call it on files that may be absent
]

_TOOLS = {
    "[": "answers=1",
    "awk": "answers=1 stops-early subsets",
    "basename": "tidies",
    "bsub": "submits",
    "cat": "converts tidies may-fail",
    "cmp": "answers=1 stops-early",
    "cp": "may-fail",
    "date": "tidies",
    "dd": "stops-early",
    "diff": "answers=1",
    "echo": "tidies",
    "expr": "answers=1",
    "false": "answers=1",
    "ffmpeg": "converts",
    "filter_scp.pl": "subsets",
    "flac": "converts",
    "grep": "answers=1 stops-early subsets tidies",
    "gzip": "converts",
    "head": "stops-early subsets",
    "hostname": "tidies",
    "iostat": "idles",
    "kill": "may-fail",
    "less": "stops-early",
    "ln": "may-fail",
    "ls": "may-fail",
    "mkdir": "may-fail",
    "more": "stops-early",
    "mpg123": "converts",
    "mv": "may-fail",
    "nice": "delegates",
    "nohup": "delegates",
    "nvidia-smi": "idles",
    "od": "stops-early",
    "perl": "stops-early",
    "pgrep": "answers=1",
    "qrsh": "submits",
    "qsub": "submits",
    "readlink": "may-fail",
    "rm": "tidies may-fail",
    "rmdir": "tidies may-fail",
    "salloc": "submits",
    "sbatch": "submits",
    "sed": "stops-early subsets",
    "sleep": "idles tidies",
    "sox": "converts",
    "sph2pipe": "converts",
    "srun": "submits",
    "stat": "may-fail",
    "stdbuf": "delegates",
    "subset_scp.pl": "subsets",
    "tail": "subsets idles tidies",
    "test": "answers=1",
    "time": "delegates",
    "timeout": "delegates",
    "top": "idles",
    "touch": "tidies",
    "vmstat": "idles",
    "watch": "idles",
    "wc": "tidies",
    "which": "answers=1 may-fail",
    "xargs": "delegates",
}
_GUESSED = {"describes": "info", "subsets": "subset"}  # from a part of the name, for want of a row
# One tool under several names, any of which it may sign its messages with.
_FAMILIES = [("awk", "gawk", "mawk", "nawk"), ("grep", "egrep", "fgrep", "zgrep"), ("gzip", "gunzip", "zcat")]
_FAMILY_OF = {name: family for family in _FAMILIES for name in family}
_TOOL_TRAITS = {tool: dict(word.partition("=")[::2] for word in row.split()) for tool, row in _TOOLS.items()}


def names_of(program: str) -> tuple[str, ...]:
    return _FAMILY_OF.get(program, (program,))


def trait_value(program: str, trait: Trait) -> str | None:
    """None if the program lacks the trait."""
    if is_known_program(program):
        from kaldicheck.kaldi.table import row_of

        row = row_of(program)
        return row.traits.get(trait) if row else None
    if trait in _GUESSED and has_kaldi_name(program):
        return "" if _GUESSED[trait] in program else None
    return _TOOL_TRAITS.get(names_of(program)[0], {}).get(trait)


def has_trait(program: str, trait: Trait) -> bool:
    return trait_value(program, trait) is not None


def is_answer(program: str, exit_code: int | None) -> bool:
    return str(exit_code) in (trait_value(program, "answers") or "").split(",")
