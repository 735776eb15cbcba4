import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import sh

import kaldicheck
from kaldicheck.logs.messages.lookup import ENTRIES
from kaldicheck.render.failure import explain_lines
from kaldicheck.render.style import Style

pytestmark = pytest.mark.usefixtures("work")


def said(level, program, text):
    return f"{level} ({program}[5.5.1172]:main():bin/{program}.cc:{len(text) // 20}) {text}\n"


def write_log(name, command, body, code=0, minute=0):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    when = f"Tue Mar  5 10:{minute:02}:00 UTC 2024"
    footer = "" if code is None else f"# Accounting: time=0 threads=1\n# Ended (code {code}) at {when}, elapsed\n"
    Path(name).write_text(f"# {command} \n# Started at {when}\n#\n{body}{footer}")


def pasted(text):
    Path("paste").write_text(text)
    return kaldicheck.explain("paste")


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ("InvalidArgumentError: Labels length is zero in batch 17", "labels-empty", "row 17"),
        ("I get warp_ctc error in compute_ctc_loss: unknown error, why?", "labels-too-long", "639"),
        ("slice index 0 of dimension 0 out of bounds.\n\t [[Node: ctc/scan/strided_slice = S", "batch-of-one", "Keras"),
        ("ValueError: slice index 0 of dimension 0 out of bounds.", "stage-failed", "own message"),
        ('Traceback (most recent call last):\n  File "a/train.py", line 3\nKeyError: 7', "stage-failed", "train.py"),
        ("RuntimeError: CUDA out of memory. Tried to allocate 2 GiB", "out-of-memory", "GPU"),
        (
            said("ERROR", "nnet3-train", "Failed to allocate a memory region of 9 bytes."),
            "out-of-memory",
            "nnet3-train",
        ),
        (said("ASSERTION_FAILED", "gmm-est", "Assertion failed: (a > 0)"), "crashed", "gmm-est"),
        (said("ERROR", "gmm-est", "Something new"), "stage-failed", "gmm-est"),
        (said("ERROR", "copy-feats", "Failed to write matrix to stream"), "write-failed", "its output"),
        ("ERROR (Read():kaldi-matrix.cc:1344) Failed to read matrix from stream.", "table-corrupt", "Kaldi program"),
        (
            said("ERROR", "nnet3-chain-train", "Error opening input stream exp/cache.0")
            + said("WARNING", "nnet3-chain-train", "Could not open cached computation. Probably this is the first")
            + said("ERROR", "nnet3-chain-train", "Failed to allocate a memory region of 9 bytes."),
            "out-of-memory",
            "GPU",
        ),
        (said("ERROR", "copy-feats", "Error closing TableWriter [in destructor]."), "write-failed", "copy-feats"),
        ("utils/validate_data_dir.sh: file data/a/text is not sorted or has duplicates", "unsorted", "data/a/text"),
        ("sort: write failed: /tmp/sortA1: No space left on device", "tmp-full", "sort"),
        ("steps/a.sh: line 9: 77 Killed    fstdeterminizestar < $a", "killed", "fstdeterminizestar"),
        ("a.m4a: Invalid data found when processing input", "bad-audio", "a.m4a"),
        ("sym2int.pl: undefined symbol zebra (in position 2)", "unknown-token", "zebra"),
        ("utils/validate_data_dir.sh: Error: in data/a, utterance lists differ", "stage-failed", "validate_data_dir"),
        ("run.pl: 2 / 4 failed, log is in exp/log/a.*.log", "stage-failed", "exp/log/a.*.log"),
        ("slurmstepd: error: Detected 1 oom-kill event(s) in StepId=7.batch.", "out-of-memory", "scheduler"),
    ],
)
def test_pasted_failures(text, code, words):
    first = pasted(text).findings[0]
    assert (first.severity, first.code) == ("error", code)
    assert words in first.message
    assert first.evidence[0].startswith("paste:")


@pytest.mark.parametrize(
    "text",
    [
        "copy-feats is what I ran, and it seems fine",
        "cat: exp/tri1/splice_opts: No such file or directory\nsteps/align_si.sh: done aligning data.",
        "Overall, word error rate: 12.5%\nsteps/score.sh: frame error rate 3%",
        said("ERROR", "nnet3-train", "Cholesky decomposition failed. Maybe matrix is not positive definite.")
        + said("WARNING", "nnet3-train", "Cholesky or Invert() failed while re-orthogonalizing R_t."),
        "sox WARN rate: rate clipped 2 samples; decrease volume?",
        said("WARNING", "gmm-est", "Gaussian has too little data") * 100,
    ],
)
def test_pastes_without_a_failure(text):
    assert pasted(text).verdict == "ok"


def test_a_directory_is_read_in_time_order_and_equal_causes_are_one():
    full = said("ERROR", "copy-feats", "Error closing output file exp/1.mdl")
    write_log("exp/z/log/first.log", "gmm-est a b", said("ERROR", "gmm-est", "Something new"), 255, minute=1)
    write_log("exp/y/log/make.log", "copy-feats a exp/1.mdl", full, 255, minute=2)
    for job in range(1, 401):
        missing = said("ERROR", "gmm-info", "Error opening input stream exp/1.mdl")
        write_log(f"exp/a/log/use.{job}.log", "gmm-info exp/1.mdl", missing, 255, minute=3)
    report = kaldicheck.explain("exp")
    assert [(f.code, f.jobs) for f in report.findings] == [
        ("write-failed", None),
        ("stage-failed", None),
        ("file-missing", 400),
    ]
    assert "exp/y/log/make.log was to write it" in report.findings[2].message
    assert report.facts == {"logs": 402, "failed_jobs": 402}


@pytest.mark.parametrize(("lost", "verdict"), [(2, "warning"), (30, "failed")])
def test_a_loss_is_summed_over_a_step(lost, verdict):
    for job in range(1, 801):
        failed = lost * (job % 2)
        write_log(
            f"log/a.{job}.log", "gmm-align a", said("LOG", "gmm-align", f"Done {100 - failed}, errors on {failed}")
        )
    report = kaldicheck.explain("log")
    assert (report.verdict, report.findings[0].message) == (verdict, f"gmm-align dropped {400 * lost:,} of 80,000")


def test_a_log_without_a_footer():
    write_log("a.log", "gmm-est a b", "gmm-est a b \n", code=None)
    result = sh("kaldicheck explain a.log")
    assert (result.status, "still running, or was killed" in result.out) == (0, True)
    assert sh("kaldicheck explain --strict a.log").status == 1


def test_the_launchers_complaint_leads_to_the_logs():
    write_log("exp/log/a.2.log", "gmm-est a b", said("ERROR", "gmm-est", "Invalid option --x"), 255)
    report = pasted("run.pl: 1 / 2 failed, log is in exp/log/a.*.log")
    assert [finding.stage.log for finding in report.findings] == ["exp/log/a.2.log"]


def test_the_schedulers_log_is_matched_by_job_id():
    Path("exp/log").mkdir(parents=True)
    Path("exp/q").mkdir()
    for job in (1, 2):
        Path(f"exp/log/a.{job}.log").write_text(
            f"# Running on n{job}\n# Started at x\n# SLURM_JOB_ID=7{job}\n# gmm-est \n"
        )
    Path("exp/q/a.log").write_text("slurmstepd: error: *** JOB 72 ON n2 CANCELLED AT x DUE TO TIME LIMIT ***\n")
    found = [(finding.code, finding.hosts) for finding in kaldicheck.explain("exp").findings]
    assert found == [("limit-exceeded", ["n2"]), ("unfinished", ["n1"])]


@pytest.mark.parametrize(
    "filler", [said("LOG", "gmm-est", "utt"), said("WARNING", "gmm-est", "Few data"), "step 1 loss 3.4\n"]
)
def test_a_failure_in_the_middle_of_a_long_log(filler):
    many = (3 << 20) // len(filler)
    error = said("ERROR", "copy-feats", "Failed to open script file a.scp")
    write_log("a.log", "copy-feats scp:a.scp ark:- | gmm-est a", filler * many + error + filler * many)
    first = kaldicheck.explain("a.log").findings[0]
    assert (first.code, first.evidence[0].split(":")[1]) == ("file-missing", str(many + 4))


@pytest.mark.parametrize("text", ["", "hello\n", "# a\n# Started at x\n# Ended (code 0)\n" * 2001], ids=len)
def test_what_was_not_understood_is_not_passed_in_silence(text):
    assert [finding.code for finding in pasted(text).findings] == ["unchecked"]


def test_nothing_in_a_log_is_run():
    command = "copy-feats 'ark:touch ran |' scp:x.scp $(touch ran) ark:-"
    Path("x.scp").write_text("a touch ran |\n")
    write_log("a.log", command, said("ERROR", "copy-feats", "Failed to read matrix from stream."), 255)
    assert (kaldicheck.explain("a.log").verdict, os.path.exists("ran")) == ("failed", False)


@pytest.mark.parametrize(
    ("setup", "words"), [(":", "cannot read x: No such file"), ("mkdir x", "no file named *.log in x")]
)
def test_what_cannot_be_read(setup, words):
    result = sh(f"{setup}; kaldicheck explain x")
    assert (result.status, words in result.err) == (2, True)


PROGRAMS = st.sampled_from(["copy-feats", "gmm-est", "fstcompose", ""])
COMMANDS = st.lists(
    st.sampled_from(
        [
            "copy-feats",
            "gmm-est",
            "fstcompose",
            "a.sh",
            "sox",
            "|",
            "(",
            ")",
            ";",
            "<(",
            "'ark:",
            "|'",
            "ark:-",
            "'|",
            ">",
        ]
    ),
    max_size=9,
).map(" ".join)
EXAMPLES = st.sampled_from([entry.matches for entry in ENTRIES])
LINES = st.one_of(
    st.builds(said, st.sampled_from(["ERROR", "WARNING", "LOG"]), PROGRAMS, EXAMPLES),
    COMMANDS.map(lambda text: said("WARNING", "copy-feats", f"Pipe {text} had nonzero return status 35072")),
    COMMANDS.map("# {}\n# Started at x".format),
    COMMANDS.map("bash: line 1: 7 Killed {}".format),
    COMMANDS.map(" 8 Exit 1 | {}".format),
    st.sampled_from(["# Running on", "# Running on a", "# Ended (code 1)", "Killed", "Traceback", "terminate called"]),
    st.one_of(COMMANDS, EXAMPLES, st.text(max_size=20)),
)


@settings(max_examples=300)
@given(st.lists(LINES, max_size=12), st.sampled_from(["\n", " "]))
def test_any_text_gets_a_printable_report(lines, separator):
    Path("a.log").write_bytes(separator.join(lines).encode(errors="replace"))
    assert all(line.isprintable() for line in explain_lines(kaldicheck.explain("a.log"), Style()))
