"""The words of a Python stage's command line that may name tables. Only the files can show what they are."""

import re
from collections.abc import Sequence

from kaldicheck.kaldi.command import is_standard_archive, table_file
from kaldicheck.kaldi.specifier import parse_rspecifier, parse_wspecifier

_OPTION = re.compile(r"^[-+]*[\w.-]+=")  # argparse's --name=VALUE, and Hydra's name=VALUE
_MOST_TABLES = 16


def named_tables(argv: Sequence[str]) -> dict[str, str]:
    """The rspecifier that would read each such file, by its path."""
    tables: dict[str, str] = {}
    for word in (_OPTION.sub("", word) for word in argv[1:] if "ark" in word or "scp" in word):
        if "|" in word or "\n" in word:
            continue
        if (read := parse_rspecifier(word)) and (path := table_file(word)):
            tables[path] = f"{read.kind}:{path}"
        elif written := parse_wspecifier(word):
            files = {written.ark: "ark", written.scp: "scp"}
            tables |= {path: f"{kind}:{path}" for path, kind in files.items() if path and path != "-"}
        else:  # ESPnet takes PATH,NAME,TYPE
            tables |= {path: f"{path[-3:]}:{path}" for path in word.split(",") if path.endswith((".ark", ".scp"))}
    return dict(list(tables.items())[:_MOST_TABLES])


def may_redirect_archive(argv: Sequence[str], stdout_file: str) -> bool:
    return stdout_file.endswith(".ark") or any(is_standard_archive(_OPTION.sub("", word)) for word in argv[1:])
