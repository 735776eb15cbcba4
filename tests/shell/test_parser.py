"""The tree of a script, where the grammar needs help and where the script is no valid one."""

import pytest

from kaldicheck.files.limits import MAX_SCRIPT_BYTES
from kaldicheck.shell.tree import read_script


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a | b | c\nd | e | f\ng > h", "a b c d e f g"),
        ("if a; then\n  b | c | d\n  e | f | g > h\nelse\n  i > j\nfi  # time for k", "a b c d e f g i"),
        ("a\n\\b", "a b"),
        ("a `b` `c`", "a b c"),
        ("a $(b s/x$/y/); c", "a b c"),
        ("if a; then\n  b <<END\nx\n  \nEND\nfi\nc", "a b c"),
        ("a <<END | b && c\n$(d)\nEND", "a b c d"),
        ("time { a; }; time (b)", "a b"),
        ("a {\U000e0041..1} \udce9 é; b", "a b"),
    ],
)
def test_valid_bash_that_the_grammar_misreads(text, names):
    script = read_script(text)
    assert [command.name for command in script.commands] == names.split()
    assert not any(node.kind == "unparsed" for node in script.root.walk())


@pytest.mark.parametrize(
    "text",
    [
        "( " * 5000 + "a" + " )" * 5000,
        "a " + "$(a " * 5000 + ")" * 5000,
        "if a; then b",
        "a 'b",
        "a\n" * MAX_SCRIPT_BYTES,
    ],
    ids=["subshells", "substitutions", "open if", "open quote", "too large"],
)
def test_what_cannot_be_read_is_marked(text):
    assert any(node.kind == "unparsed" for node in read_script(text).root.walk())
