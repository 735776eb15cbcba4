import itertools
import re
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import kaldicheck
from kaldicheck.kaldi.programs import program_name
from kaldicheck.logs.python.failures import PrintedFailures
from kaldicheck.logs.python.tracebacks import TracebackReader
from kaldicheck.logs.python.utterances import named_utterance

HEADING = "Traceback (most recent call last):"
LIBRARY = 'File "/venv/lib/python3.12/site-packages/torch/nn/module.py", line 900, in call'


def traceback(exception, line=7, prefix=""):
    lines = [HEADING, 'File "/r/train.py", line 20, in <module>', "main()", "~~~~^^"]
    lines += [
        f'File "/r/model.py", line {line}, in forward',
        "Size: int = f(",
        "...<2 lines>...",
        ")",
        LIBRARY,
        "run()",
    ]
    return [prefix + text for text in (*lines, exception)]


def failure(lines):
    reader = TracebackReader()
    for line in lines:
        reader.take(line.strip())
    printed = PrintedFailures(reader)
    return printed.behind(printed.origins[-1], is_rank=True)


@pytest.mark.parametrize(
    ("prefix", "worker"),
    [
        ("", None),
        ("[rank3]: ", "rank 3"),
        ("[default1]:[rank9]:   ", "rank 9"),
        ("2: ", "rank 2"),
        ("[1,4]<stderr>:", "rank 4"),
        ("2026-01-05T10:00:03.123Z ", None),
        ("node-07: [rank1]: ", "rank 1"),
        ("(Worker pid=12) ", None),
        ("trainer-1  | ", None),
    ],
)
def test_prefixes(prefix, worker):
    raised = failure(traceback("struct.error: short", prefix=prefix))
    assert (raised.words, raised.frame[:3], raised.worker) == (
        "struct.error: short",
        ("/r/model.py", 7, "forward"),
        worker,
    )


def test_a_heading_behind_a_progress_bar():
    first, *rest = traceback("KeyError: 1")
    assert failure([f" 40%|####  | 4/10 {first}", *rest]).frame.line == 7


def test_ranks_that_print_at_the_same_time():
    victim = traceback("RuntimeError: Connection closed by peer [::1]:9", 8, "[rank0]: ")
    cause = traceback("IndexError: empty batch", 9, "[rank1]: ")
    raised = failure(itertools.chain(*zip(victim, cause, strict=True)))
    assert (raised.words, raised.frame.line, raised.worker) == ("IndexError: empty batch", 9, "rank 1")


def written_by_a_job(words, whole_lines):
    """The writes of Python 3.11 as it dies; with -u, most lines take several."""
    writes = [f"{HEADING}\n", '  File "/r/a.py", line 3, in <module>\n', "    ", "load()", "\n"]
    writes += ['  File "/r/a.py", line 2, in load\n', "    ", "raise ValueError(why)", "\n"]
    writes += ["ValueError", ": ", words, "\n"]
    return "".join(writes).splitlines(keepends=True) if whole_lines else writes


@given(st.lists(st.integers(0, 1), min_size=26, max_size=26), st.booleans())
@example([0] * 8 + [1] + [0] * 3 + [1] * 4 + [0] * 2, False)  # the second heading is glued to a line of source
def test_jobs_that_die_together_on_one_stream(turns, whole_lines):
    jobs = [written_by_a_job("bad row", whole_lines) for _ in range(2)]
    text = "".join(jobs[turn].pop(0) for turn in turns if jobs[turn]) + "".join(jobs[0] + jobs[1])
    raised = failure(text.splitlines())
    assert (raised.words, raised.frame.line, raised.is_uncaught) == ("ValueError: bad row", 2, True)


@pytest.mark.parametrize(
    "exception",
    [
        "KeyError: Caught KeyError in DataLoader worker process 0.",
        "torch.OutOfMemoryError: CUDA out of memory. CUDA has 2 GiB",
        "RuntimeError: size mismatch: size 3 and size 4",
    ],
)
def test_a_whole_line_among_mixed_ones_stays_whole(exception):
    lines = traceback(exception)
    assert failure(itertools.chain(*zip(lines, lines, strict=True))).words == exception


@pytest.mark.parametrize("exception", ["AssertionError", "H5Error: no such group"])
def test_other_output_is_no_part_of_a_mixed_exception(exception):
    *frames, last = traceback(exception)
    lines = [*itertools.chain(*zip(frames, frames, strict=True)), "Word Error Rate: 3", last, last, "joined"]
    reader = TracebackReader()
    for line in lines:
        reader.take(line)
    assert [origin.words for origin in PrintedFailures(reader).origins] == [exception]


def test_mixed_tracebacks_keep_both_exceptions():
    reader = TracebackReader()
    for line in itertools.chain(*zip(traceback("KeyError: 1"), traceback("OSError: gone"), strict=True)):
        reader.take(line)
    assert [one.chain[0].line.text for one in reader.tracebacks] == ["KeyError: 1", "OSError: gone"]


def test_a_traceback_in_torchruns_report_alone():
    def entry(rank, exception):
        first, *rest = traceback(exception)
        return [f"rank      : {rank} (local_rank: {rank})", "exitcode  : 1 (pid: 5)", f"traceback : {first}", *rest]

    report = ["=" * 20, "train.py FAILED", "Failures:", *entry(0, "RuntimeError: Connection reset by peer")]
    report += ["Root Cause (first observed failure):", *entry(1, "KeyError: 'lr'"), "=" * 20]
    raised = failure([*traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError:"), *report])
    assert (raised.words, raised.worker) == ("KeyError: 'lr'", "rank 1")


@pytest.mark.parametrize(
    ("text", "before", "key"),
    [
        ("[extra info] When calling: MonoCut.load_audio(args=(MonoCut(id='s1-u3', start=0", "", "s1-u3"),
        ("AssertionError: Supervision s1-u3: exceeded the bounds", "", "s1-u3"),
        ("ValueError: bad {'key': 'BAC009S02', 'wav': 3}", "", "BAC009S02"),
        ("KeyError: 3", "ERROR: failed on utterance s1-u3", "s1-u3"),
        ("KeyError: 3", "INFO: finished utterance s1-u2", None),
        ("RuntimeError: utterance 17 of the batch is short, device id=0", "", None),
        ("RuntimeError: unexpected key 'encoder.0.weight'", "", None),
    ],
)
def test_the_utterance(text, before, key):
    assert named_utterance(text, before, []) == key


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("python3 -m a.b x.py", "a.b"),
        ("python3.13t -uma.b", "a.b"),
        ("/v/bin/python -E -X dev -W ignore local/x.py -m y", "x.py"),
        ("python -Bc x.py", "python"),
        ("python - x.py", "python"),
    ],
)
def test_names(command, name):
    assert program_name(command.split()) == name


def explained(*logs):
    for number, lines in enumerate(logs):
        Path(f"{number}.log").write_text("\n".join(lines) + "\n")
    return [finding.message for finding in kaldicheck.explain(".").findings if finding.severity != "note"]


@pytest.mark.usefixtures("work")
def test_of_logs_of_several_ranks_the_cause_comes_first():
    found = explained(traceback("RuntimeError: Connection closed by peer"), traceback("IndexError: empty batch"))
    assert ["empty batch" in message for message in found] == [True, False]


@pytest.mark.usefixtures("work")
def test_a_terminal_that_went_on_after_a_logged_traceback():
    assert explained(["ERROR:root:no cache", *traceback("KeyError: 1"), "INFO:root:epoch 1"]) == []


@pytest.mark.usefixtures("work")
def test_a_terminal_with_probes_that_failed():
    probes = [
        "fatal: not a git repository (or any of the parent directories): .git",
        "/bin/sh: 1: nvidia-smi: not found",
    ]
    assert explained([*probes, "INFO:root:epoch 1"]) == []


@pytest.mark.usefixtures("work")
def test_espnet_names_the_utterance_before_the_traceback():
    logged = "[h] 2026-01-05 10:00:03,547 (dataset:593) ERROR: Error happened with path=d/wav.scp, type=sound, id=u3"
    explained([logged, *traceback("soundfile.LibsndfileError: <exception str() failed>")])
    assert [(f.code, f.key) for f in kaldicheck.explain(".").findings] == [("bad-audio", "u3")]


PIECES = [
    *traceback("ValueError: x"),
    f"Original {HEADING}",
    f"+ Exception Group {HEADING}",
    "+-+---------------- 1 ----------------",
    "+---------------- 2 ----------------",
    "+------------------------------------",
    "During handling of the above exception, another exception occurred:",
    "a.ChildFailedError:",
    "RuntimeError: DataLoader worker (pid 1) is killed by signal: Killed.",
    "=====",
    "Root Cause",
    "INFO",
]


@given(st.lists(st.tuples(st.sampled_from(["", "", "[rank1]: ", "x "]), st.sampled_from(PIECES)), max_size=60))
@example([("", PIECES[1]), ("", f"Original {HEADING}"), ("x ", "ValueError: x")])
def test_any_order_of_lines_gives_exceptions_that_were_printed(lines):
    reader = TracebackReader()
    for prefix, text in lines:
        reader.take(prefix + text)
    printed = PrintedFailures(reader)
    for origin in printed.origins:
        assert re.fullmatch(r"\w+Error", printed.behind(origin).name)
