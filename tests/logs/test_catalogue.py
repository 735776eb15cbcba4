import pytest
from hypothesis import given
from hypothesis import strategies as st

from kaldicheck.kaldi.shell import parse_shell
from kaldicheck.logs.exit_notices import behind_shell, from_wait_status
from kaldicheck.logs.lines import LogLine, parse_line, split_lines
from kaldicheck.logs.messages.lookup import ENTRIES, classify


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.kind)
def test_each_entry_keeps_to_its_examples(entry):
    matched, rejected = (classify(LogLine(text, text, "error", None, True)) for text in (entry.matches, entry.rejects))
    assert matched.kind == entry.kind or (entry.context and matched.code == entry.code)
    assert rejected.kind != entry.kind
    assert "{" not in f"{matched.meaning}{matched.advice}"


def test_no_two_entries_share_a_kind():
    assert len({entry.kind for entry in ENTRIES}) == len(ENTRIES)


def test_common_words_count_only_in_an_error_of_kaldi():
    signed, bare = (parse_line(f"{heading}Empty input.") for heading in ("ERROR (compute-eer:main():a.cc:1) ", ""))
    assert (classify(signed).kind, classify(bare).kind) == ("nothing-read", None)


def test_an_apostrophe_does_not_open_a_path():
    line = parse_line("sox FAIL formats: can't open input file `a b.wav': No such file or directory")
    assert (line.program, classify(line).fields["path"]) == ("sox", "a b.wav")


@pytest.mark.parametrize(
    ("number", "status"), [(34304, (None, 6)), (36096, (None, 13)), (9, (None, 9)), (768, (3, None))]
)
def test_wait_statuses(number, status):
    assert behind_shell(from_wait_status(number)) == status


def test_shell_text():
    first, second = parse_shell("""A=1 a 'b | c' "d\\"" <(e) 2>/dev/null | ( f; g ) >out && h""")
    assert (first[0].argv, first[0].feeders[0][0][0].argv, second[0].argv) == (["a", "b | c", 'd"'], ["e"], ["h"])
    assert (len(first[1].group), first[1].redirected) == (2, {">": "out"})


@given(st.text("ab \n\rERO():[]'#"))
def test_splitting_loses_no_character(text):
    assert "".join("".join(split_lines(text)).split()) == "".join(text.split())
