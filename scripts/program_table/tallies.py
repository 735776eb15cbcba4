"""Finds the lines with which a program sums up, and what each of their counts means."""

import re

from program_table.cpp import STRING, block_around, without_strings

_LOOP = re.compile(r"\b(?:for|while) ?\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\) ?{")
_STATISTICS = re.compile(r"Overall(?!, \* for)")  # averages and error rates
_ROLES = {  # by the name of the counter
    "lost": r"err|fail|(?:^|_)no_|no2nd|missing|skipped|empty",
    "done": r"done|success|succeed|scaled|submitted|num_posteriors",
    "total": r"^num_(?:utts|lines)$",
}


def tallies(code: str) -> list[str]:
    """Patterns such as "Done {done} files, * for {lost}"."""
    bare = without_strings(code)
    loops = [block_around(loop.end(), bare) for loop in _LOOP.finditer(bare)]
    patterns = [
        _pattern(code[statement.start(1) : statement.end(1)])
        for statement in re.finditer(r"KALDI_(?:LOG|WARN) ?(<<[^;]*);", bare)
        if not any(start < statement.start() < end for start, end in loops)
    ]
    counting = [pattern for pattern in patterns if "{done}" in pattern or "{lost}" in pattern]
    return list(dict.fromkeys(pattern for pattern in counting if not _STATISTICS.match(pattern)))


def _pattern(statement: str) -> str:
    """Of the words, only the first and those beside a count are kept."""
    parts = [part.strip() for part in re.findall(rf'<< ?((?:{STRING}|[^<"]|<(?!<))+)', statement)]
    has_utterances = any(re.fullmatch(r"\w*utt_done", part) for part in parts)
    words: list[str] = []
    for part in parts:
        if part.startswith('"'):
            words += part[1:-1].split()
        elif not part.isidentifier() or re.search("frames|rows", part) or ("spk" in part and has_utterances):
            words.append("*")
        else:
            role = next((role for role, name in _ROLES.items() if re.search(name, part)), None)
            words.append(f"{{{role}}}" if role and (role != "total" or words[-1:] == ["of"]) else "*")
    counts = [place for place, word in enumerate(words) if word.startswith("{")]
    kept = [
        word if place == 0 or any(abs(place - count) <= 1 for count in counts) else "*"
        for place, word in enumerate(words)
    ]
    return re.sub(r"\*( \*)+", "*", " ".join(kept)).rstrip(" *")
