"""What a shell script's text shows about one of its calls: what becomes of a failure, and which --stage it is in."""

import os
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

OnFailure = Literal[
    "goes-on",  # nothing looks at the status
    "stops",  # `|| exit 1`
    "handled",  # the script tests for the failure, or says that it ignores it
    "unclear",
]

_CONTINUED = re.compile(r"\\\n|(?:(?<=\|)|(?<=&&))[ \t]*(?:#.*)?\n")
_COMMENT = re.compile(r"(?:^|\s)#.*")
_QUOTED = re.compile(r"\"[^\"]*\"|'[^']*'")
_PLAIN_START = re.compile(r"(?:\s|[({]|(?:then|do|else|time|nice|env|bash|sh|perl|python[\d.]*|\w+=[^\s(`]*)\s)*")
_TEST_START = re.compile(r"\s*(?:(?:then|do|else)\s+)?(?:if|elif|while|until|!)\s")
_LOOP_START = re.compile(r"\s*(?:(?:then|do|else)\s+)?(?:until|while\s+!)\s+$")
_ENDS_SCRIPT = re.compile(r"\b(?:exit|return)\b(?! 0)|\bdie\b|\.error\b")
_IGNORES = re.compile(r"(?i)\bignor(?:e|ed|ing)\b|\b(?:may|can|allowed to) fail\b|\bok(?:ay)? (?:if|to)\b")
_TESTED_GROUP = re.compile(r"(?:^|;)\s*(?:[)}]|done|fi|wait\b)[^|&;]*(?:\|\|(?!.*exit)|&&|;\s*(?:then|do)\b)")
_LOOKS_AT_RESULT = re.compile(r"then\b|do\b|(?:if )?(?:! )?\[+ (?:! )?-[defs] |.*PIPESTATUS")
_FUNCTION = re.compile(r"\s*(?:function\s+[\w-]+|[\w-]+\s*\(\))")
_STAGE_BLOCK = re.compile(r"(\s*)if \[\[? \"?\$\{?stage\}?\"? -(?:le|eq) (-?\d{1,6}) \]")


class ScriptCall(NamedTuple):
    on_failure: OnFailure
    stage: int | None  # the value of the script's --stage that starts with the block that holds this call
    is_repeated: bool = False  # it is the condition of a loop that goes on until it succeeds


def find_call(text: str, script: str, arguments: Sequence[str]) -> ScriptCall | None:
    """None if the text does not name the script. Of several calls that fit, only what all agree on counts."""
    lines = joined_lines(text)
    name = re.compile(rf"(?<![^\s;(`&|])(?:[^\s;(`&|]*/)?{re.escape(os.path.basename(script))}(?![\w.-])")
    calls = []
    for number, line in enumerate(lines):
        code = _COMMENT.sub("", line) if os.path.basename(script) in line else ""
        for match in name.finditer(code):
            before, after = code[: match.start()].rpartition(";")[2], code[match.end() :]
            if not re.search(r"(?:\becho\b[^&|]*|-[efx] +)$", before) and _may_be_given(after, arguments):
                outcome = _on_failure(before, after, lines, number)
                calls.append(ScriptCall(outcome, _stage(lines, number), bool(_LOOP_START.match(before))))
    if not calls:
        return None
    outcomes, stages = {call.on_failure for call in calls}, {call.stage for call in calls}
    takes_stage = has_option(text, "stage")
    return ScriptCall(
        outcomes.pop() if len(outcomes) == 1 else "unclear",
        stages.pop() if len(stages) == 1 and takes_stage else None,
        all(call.is_repeated for call in calls),
    )


def joined_lines(text: str) -> list[str]:
    """A command that is continued over several lines becomes one."""
    return _CONTINUED.sub(" ", text).split("\n")


def has_option(text: str, variable: str) -> bool:
    return "parse_options.sh" in text and bool(re.search(rf"(?m)^\s*{variable}=", text))


def changes_directory(text: str) -> bool:
    return bool(re.search(r"\b(?:cd|pushd)\s", text))


def _may_be_given(rest_of_line: str, arguments: Sequence[str]) -> bool:
    own = re.split(r"[;|&<>]|\s\d>|\$\(|`", _QUOTED.sub("$", rest_of_line))[0]
    return all(word in arguments for word in own.split() if re.fullmatch(r"[\w./-]*[a-z][\w./-]*", word))


def _on_failure(before: str, after: str, lines: list[str], number: int) -> OnFailure:
    own, _, later = _QUOTED.sub("", after).partition(";")
    following = later.strip() or next(filter(None, (line.strip() for line in lines[number + 1 : number + 4])), "")
    if _TEST_START.match(before):
        return "unclear" if "&&" in own and _ENDS_SCRIPT.search(after) else "handled"
    if "||" in own:
        fallback = after.partition("||")[2]
        if fallback.rstrip().endswith(("{", "(")):
            fallback = re.split(r"(?m)^\s*[})]", "\n".join(lines[number + 1 : number + 20]))[0]
        return "stops" if _ENDS_SCRIPT.search(fallback) else "handled"
    above = lines[number - 1].strip() if number else ""
    remarks = [
        *_COMMENT.findall(lines[number]),
        above if above.startswith("#") else "",
        after.partition(";")[2] or (following if following.startswith("echo") else ""),
    ]
    if "$?" in f"{after} {lines[number + 1 : number + 2]}" or any(map(_IGNORES.search, remarks)):
        return "handled"
    looks_at_result = _LOOKS_AT_RESULT.match(following)
    if "&&" in own or looks_at_result or not _PLAIN_START.fullmatch(before) or _may_be_tested_outside(lines, number):
        return "unclear"
    return "goes-on"


def _may_be_tested_outside(lines: list[str], number: int) -> bool:
    """In a function, in a group whose status is tested, or between `set +e` and `set -e`."""
    in_function = False
    for line in lines[:number]:
        if _FUNCTION.match(line):
            in_function = not line.rstrip().endswith("}")
        elif line.startswith("}"):
            in_function = False
    switches = re.findall(r"\bset ([-+])e", "\n".join(lines[: number + 1]))
    return (
        in_function
        or bool(_FUNCTION.match(lines[number]))
        or switches[-1:] == ["+"]
        or any(map(_TESTED_GROUP.search, lines[number:]))
    )


def _stage(lines: list[str], number: int) -> int | None:
    for start in range(number, -1, -1):
        if block := _STAGE_BLOCK.match(lines[start]):
            end = re.compile(rf"{block[1]}(?:fi|else|elif)\b")
            is_one_line = re.search(r";\s*fi\b", lines[start])
            has_ended = start < number and (is_one_line or any(map(end.match, lines[start:number])))
            return None if has_ended else int(block[2])
    return None
