"""The tables on a Python stage's command line are evidence, as far as they are what they look like."""

from pathlib import Path

import pytest
from python_support import assert_one_fault, faults, seen, write
from support import sh

pytestmark = pytest.mark.usefixtures("corpus")

WRITES = """
    import struct, sys
    def record(key, value, dim=2):
        return key.encode() + b" \\0BFM " + struct.pack(f"<bibi{2 * dim}f", 4, 2, 4, dim, *[value] * 2 * dim)
    """
READS = "import sys, kaldiio\nfor key, matrix in kaldiio.load_scp_sequential(sys.argv[1]):\n    "
CMVN = "apply-cmvn --utt2spk=ark:data/utt2spk scp:data/cmvn.scp"


def first_key():
    return Path("data/feats.scp").read_text().split()[0]


@pytest.mark.parametrize("view", ["trace", "wrappers"])
@pytest.mark.parametrize("word", ["ark:out.ark", "ark,scp:out.ark,out.scp", "--out=out.ark"])
@pytest.mark.parametrize(
    ("last", "code"), [('record("u2", float("nan"))', "non-finite"), ('record("u2", 1)[:-3]', "table-truncated")]
)
def test_outputs_are_read_back(word, last, code, view):
    write({"a.py": WRITES + f'open("out.ark", "wb").write(record("u1", 1) + {last})'})
    assert_one_fault(seen(view, f"python3 a.py {word}"), "a.py", code, "u2")


@pytest.mark.parametrize(
    "content", ['record("u1", float("-inf"))', 'b"u1 nan hai\\nu2 inf"', '__import__("pickle").dumps([float("nan")])']
)
def test_an_output_of_another_kind_is_no_fault(content):
    write({"a.py": WRITES + f'open("out.ark", "wb").write({content})'})
    assert faults(seen("trace", "python3 a.py ark:out.ark")) == []


def test_a_faulty_table_that_it_only_reads_is_not_its_output():
    write({"a.py": WRITES + 'open("in.ark", "wb").write(record("u1", float("nan")))', "b.py": "pass"})
    sh("python3 a.py")
    assert faults(seen("trace", "python3 b.py ark:in.ark")) == []


@pytest.mark.parametrize("view", ["trace", "explain"])
def test_a_reader_dies_on_a_cut_archive(view):
    write({"a.py": READS + "pass"})
    sh("copy-feats scp:data/feats.scp ark,scp:a.ark,a.scp; truncate -s -100 a.ark")
    assert_one_fault(seen(view, "python3 a.py a.scp"), "a.py", "table-truncated", "a.ark", "a.py:2")


@pytest.mark.parametrize("line", ["1 / 0", "undefined_name", "raise KeyError('lr')"])
def test_a_fault_that_does_not_fit_the_exception_is_not_blamed(line):
    write({"a.py": line})
    sh("copy-feats scp:data/feats.scp ark,scp:a.ark,a.scp; truncate -s -100 a.ark")
    result = seen("trace", "python3 a.py a.scp")
    assert_one_fault(result, "a.py", "stage-failed")
    assert (result.first["path"], result.first["line"]) == ("a.py", 1)


def test_an_scp_of_words_is_not_taken_for_one_of_files():
    write({"a.py": "raise ValueError('cannot parse u1')", "text.scp": "u1 hello\nu2 world"})
    result = seen("trace", "python3 a.py text.scp")
    assert_one_fault(result, "a.py", "stage-failed")
    assert result.first["key"] == "u1"


def test_the_utterance_of_a_missing_file():
    write({"a.py": "import sys\nfor line in open(sys.argv[1]): open(line.split()[1])", "wav.scp": "u1 a.py\nu2 b.wav"})
    result = seen("trace", "python3 a.py wav.scp")
    assert_one_fault(result, "a.py", "file-missing", "b.wav")
    assert result.first["key"] == "u2"


def test_the_file_of_an_utterance_that_espnet_names():
    logged = "ERROR: Error happened with path=wav.scp, type=sound, id=u2"
    source = f"import sys, wave\nprint({logged!r}, file=sys.stderr)\nwave.open('wav.scp')"
    write({"a.py": source, "wav.scp": "u1 a.wav\nu2 b.wav"})
    assert_one_fault(seen("trace", "python3 a.py --data wav.scp,speech,sound"), "a.py", "file-missing", "b.wav")


def test_one_odd_record():
    write({"a.py": READS + "assert matrix.dtype == 'float32'"})
    sh("""head -n -1 data/feats.scp > a.scp
          python3 -c 'import kaldiio, numpy; kaldiio.save_ark("b.ark", {"odd": numpy.ones((3, 13))}, scp="b.scp")'
          cat b.scp >> a.scp""")
    result = seen("trace", "python3 a.py a.scp")
    assert_one_fault(result, "a.py", "stage-failed", "odd is stored as DM")
    assert (result.first["key"], result.first["confidence"]) == ("odd", "likely")


@pytest.mark.parametrize("view", ["trace", "explain"])
def test_a_filter_that_changes_the_dimension(view):
    write({"a.py": WRITES + f'sys.stdin.buffer.read()\n    sys.stdout.buffer.write(record("{first_key()}", 1, 12))'})
    result = seen(view, f"copy-feats scp:data/feats.scp ark:- | python3 a.py | {CMVN} ark:- ark:out.ark")
    assert_one_fault(result, "apply-cmvn", "dimension-mismatch", "13, and a.py makes that 12")


def test_a_stage_that_changes_the_dimension_in_a_file():
    write({"a.py": WRITES + f'open("a.ark", "wb").write(record("{first_key()}", 1, 12))'})
    result = seen("trace", f"python3 a.py scp:data/feats.scp ark:a.ark && {CMVN} ark:a.ark ark:out.ark")
    assert_one_fault(result, "apply-cmvn", "dimension-mismatch", "data/feats.scp has 13, and a.py makes that 12")


def test_a_filter_that_keeps_the_dimension_is_not_blamed():
    write({"a.py": "import sys\nsys.stdout.buffer.write(sys.stdin.buffer.read())"})
    result = seen("trace", f"add-deltas scp:data/feats.scp ark:- | python3 a.py | {CMVN} ark:- ark:out.ark")
    assert_one_fault(result, "apply-cmvn", "dimension-mismatch")
    assert "a.py" not in result.first["message"]


def test_a_kaldi_program_that_fed_the_stage_is_blamed():
    write({"a.py": "import kaldiio\nassert dict(kaldiio.ReadHelper('ark:copy-feats scp:absent.scp ark:- |'))"})
    assert_one_fault(seen("trace", "python3 a.py"), "copy-feats", "file-missing", "absent.scp")


@pytest.mark.parametrize("end", ["stdout.close()", "kill()", "terminate()"])
def test_a_stage_may_end_the_kaldi_program_that_it_reads(end):
    start = "child = subprocess.Popen('add-deltas scp:data/feats.scp ark:-'.split(), stdout=subprocess.PIPE)"
    write({"a.py": f"import subprocess\n{start}\nchild.stdout.read(99)\nchild.{end}\nchild.wait()"})
    assert faults(seen("trace", "python3 a.py")) == []
