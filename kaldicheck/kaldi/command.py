"""The files that a word on a Kaldi command line stands for."""

from kaldicheck.kaldi.specifier import parse_wspecifier


def files_written_by(word: str) -> list[str]:
    """The files that this word would write if it is a wspecifier, the archive first."""
    parsed = parse_wspecifier(word)
    names = [parsed.ark, parsed.scp] if parsed and parsed.ark else []
    return [name for name in names if name and name != "-" and "|" not in name]
