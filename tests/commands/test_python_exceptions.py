"""What `run` and `explain` say of a Python stage that dies, and of one that does not."""

import pytest
from python_support import VIEWS, assert_one_fault, faults, seen, write

pytestmark = pytest.mark.usefixtures("work")

FAILED, MISSING = "stage-failed", "file-missing"
DIES = 'def load():\n    raise ValueError("bad row")\nload()'
LOGS_ONE = """
    import logging, sys
    logging.basicConfig(level="INFO")
    try:
        open("cache.json")
    except OSError:
        logging.exception("could not read the cache")
    """
DEATHS = {
    "in a library": (
        'import json\ndef load():\n    return json.loads("")\nload()',
        (FAILED, "JSONDecodeError: Expecting value", "a.py:3, in load"),
    ),
    "a chain": (
        'try:\n    int("x1")\nexcept ValueError as error:\n    raise RuntimeError("no config") from error',
        (FAILED, "failed with ValueError: invalid literal", "a.py:2", "led to RuntimeError: no config"),
    ),
    "a chain whose root is known": (
        'try:\n    open("conf/x.yaml")\nexcept OSError:\n    raise RuntimeError("no config")',
        (MISSING, "conf/x.yaml", "a.py:2"),
    ),
    "a group": (
        'def f():\n    raise KeyError("first")\ntry:\n    f()\nexcept KeyError as error:\n    kept = error\n'
        'raise ExceptionGroup("two", [kept, OSError("second")])',
        (FAILED, "KeyError: 'first'", "a.py:2, in f"),
    ),
    "a syntax error": ("x = 1\ndef f(:\n    pass", (FAILED, "SyntaxError", "a.py:2")),
    "a message of several lines": ('raise ValueError("\\nthe manifest\\nis empty")', (FAILED, "the manifest is empty")),
    "a class of its own": ("class Broken(Exception): pass\nraise Broken", (FAILED, "failed with Broken", "a.py:2")),
    "past a handler for another class": (
        'try:\n    raise ValueError("two\\nlines")\nexcept KeyError:\n    pass',
        (FAILED, "ValueError: two lines", "a.py:2"),
    ),
    "a missing module": ("import no_such_toolkit", (FAILED, "cannot import no_such_toolkit")),
    "a missing program": ('import subprocess\nsubprocess.run(["no-such-tool"])', ("command-not-found", "no-such-tool")),
    "GPU memory": (
        'raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB.")',
        ("out-of-memory", "GPU memory", "a.py:1"),
    ),
    "after one that it went on from": (
        LOGS_ONE + 'logging.info("epoch 1")\n    raise KeyError(7)',
        (FAILED, "KeyError: 7", "a.py:8"),
    ),
    "by sys.exit, after one that it went on from": (
        LOGS_ONE + 'sys.exit("no utterances are left")',
        (FAILED, "no utterances are left"),
    ),
    "after probes that it caught": (
        'import subprocess, sys\nsubprocess.getoutput("git -C /nowhere rev-parse HEAD; no-such-smi -L")\n'
        'subprocess.call([sys.executable, "-c", "import no_such_toolkit"])\nsys.exit("no utterances are left")',
        (FAILED, "no utterances are left"),
    ),
    "by an exception, after a probe whose output it read": (
        'import subprocess\nsubprocess.run(["ls", "/nowhere"], stdout=subprocess.PIPE)\nraise IndexError("no batch")',
        (FAILED, "IndexError: no batch"),
    ),
    "with a loss of NaN": ('import sys\nprint("Loss is nan, stopping training")\nsys.exit(1)', ("diverged", "gave up")),
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("name", DEATHS)
def test_a_death_is_told_with_its_place(name, view):
    source, (code, *words) = DEATHS[name]
    write({"a.py": source})
    assert_one_fault(seen(view, "python3 a.py"), "a.py", code, *words)


@pytest.mark.parametrize("view", VIEWS)
def test_a_module_has_its_own_name(view):
    write({"pack/__init__.py": "", "pack/train.py": DIES})
    result = seen(view, "python3 -u -W ignore -m pack.train")
    assert_one_fault(result, "pack.train", FAILED, "bad row", "pack/train.py:2")


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(
    "call",
    [
        "subprocess.run(CHILD, check=True)",
        "sys.exit(subprocess.call(CHILD))",
        "assert not subprocess.call(CHILD), 'job failed'",
    ],
)
def test_a_driver_passes_on_the_failure_of_its_child(call, view):
    write({"a.py": DIES, "driver.py": f'import subprocess, sys\nCHILD = [sys.executable, "a.py"]\n{call}'})
    assert_one_fault(seen(view, "python3 driver.py"), "a.py", FAILED, "bad row")


def test_the_command_that_an_exception_names_is_blamed_and_no_earlier_one():
    write({"a.py": 'from subprocess import run\nrun(["ls", "/nowhere"])\nrun(["sort", "absent.txt"], check=True)'})
    assert_one_fault(seen("trace", "python3 a.py"), "sort", MISSING, "absent.txt")


@pytest.mark.parametrize("view", ["trace", "explain"])
@pytest.mark.parametrize(
    "command",
    [
        "python3 a.py 2>&1 | tee log",
        "python3 -u a.py | tee log || exit 1",
        "python3 -m a & wait",
        "bash jobs.sh",
        "bash value.sh",
        "bash logged.sh",
    ],
)
def test_a_death_that_the_shell_hides(command, view):
    write({"value.sh": "dim=$(python3 a.py)\necho $dim", "logged.sh": "python3 a.py --x data/dev 2>&1 | tee log"})
    write({"a.py": DIES, "jobs.sh": "run() {\n  python3 -u a.py $1 > out.$1 &\n}\nrun 1; run 2\nwait\necho joined"})
    assert_one_fault(seen(view, command), "a" if "-m" in command else "a.py", FAILED, "bad row")


@pytest.mark.parametrize("view", VIEWS)
def test_the_utterance_in_the_words_of_sys_exit(view):
    write({"a.py": 'import sys\nsys.exit("error: no transcript for utterance s2-u1")'})
    assert seen(view, "python3 a.py").first["key"] == "s2-u1"


def test_a_module_that_does_not_compile_behind_a_pipe():
    write({"a.py": "def f(:"})
    assert_one_fault(seen("trace", "python3 -m a | sort"), "a", FAILED, "SyntaxError", "a.py:1")


def test_a_kaldi_failure_counts_under_a_handler_of_something_else():
    call = 'subprocess.call(["feat-to-dim", "scp:absent.scp", "-"])'
    write({"a.py": f"import subprocess\ntry:\n    import k2\nexcept Exception:\n    pass\n{call}"})
    assert_one_fault(seen("trace", "python3 a.py"), "feat-to-dim", MISSING, "absent.scp")


HEALTHY = {
    "a logged traceback": LOGS_ONE + 'logging.info("epoch 1 loss 2.5")',
    "a traceback as its last words": "import traceback\ntry:\n    1 / 0\nexcept Exception:\n    traceback.print_exc()",
    "a transcript on stdout": 'print("u1 the claim of loss was invalid so they stopped")',
    "a thread that died": "import threading\nthreading.Thread(target=lambda: 1 / 0).start()",
    "a child that it caught": """
        import subprocess, sys
        try:
            subprocess.run([sys.executable, "dies.py"], check=True)
        except subprocess.CalledProcessError:
            print("using the slow way")
        """,
    "children that it ends": """
        import subprocess, sys
        for end in ("kill", "terminate"):
            child = subprocess.Popen([sys.executable, "-c", "print(flush=True); input()"], stdin=-1, stdout=-1)
            child.stdout.readline(); getattr(child, end)(); child.wait()
        """,
    "workers that it ends": """
        import multiprocessing, time
        workers = [multiprocessing.Process(target=time.sleep, args=(30,)) for _ in range(2)]
        [worker.start() for worker in workers]; workers[0].kill(); workers[1].terminate()
        """,
    "a worker whose status it looked at": """
        import multiprocessing
        worker = multiprocessing.Process(target=lambda: 1 / 0); worker.start(); worker.join()
        print("using the slow way" if worker.exitcode else "")
        """,
    "a Kaldi probe under a broad handler": """
        import subprocess
        try:
            subprocess.check_output("feat-to-dim scp:absent.scp -", shell=True)
        except Exception:
            print(13)
        """,
    "a Kaldi probe whose status it tested": """
        import subprocess
        if subprocess.call(["feat-to-dim", "scp:absent.scp", "-"]):
            print(13)
        """,
    "an early stop beside a metric of NaN": 'print("Early stopping at epoch 9: valid loss=1.23, cer=nan")',
    "a count of skipped batches": 'print("Finished, exiting. 3 batches with NaN loss were skipped")',
    "a part of the loss that is NaN": 'for step in range(6): print(f"step {step} ctc_loss=nan loss=1.5")',
    "a few steps with NaN": """
        for step in range(9):
            print(f"step {step} loss", "nan" if step in (0, 1, 2, 3, 7, 8) else 1.5)
            print("WARNING: The grad norm is inf. Skipping updating the model.")
        print("training will stop if the loss is nan; terminate_on_nan=False")
        """,
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("name", HEALTHY)
def test_no_alarm(name, view):
    write({"a.py": HEALTHY[name], "dies.py": DIES})
    assert faults(seen(view, "python3 a.py")) == []


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(
    "script",
    [
        "python3 -c 'import no_such_toolkit' || echo 'going on without it'",
        "python3 -c 'import no_such_toolkit' 2>&1 | tail -1",
        "if python3 -u dies.py; then echo fast; else echo slow; fi",
        "python3 dies.py --fast || echo slow\nif false; then\n  python3 dies.py\nfi",
        "python3 -m dies || python3 -c pass",
        "has() {\n  python3 dies.py\n}\nif has; then echo fast; fi",
        "python3 dies.py &\nwait $! || echo slow",
        'dim=$(python3 dies.py)\nif [ -z "$dim" ]; then dim=40; fi',
        "python3 logs.py 2>&1 | tee log",
        "python3 optional.py\npython3 optional.py | cat",
        "python3 -c 'for n in range(99999): print(n)' | head -1",
    ],
)
def test_no_alarm_for_what_a_script_allowed_for(script, view):
    write({"dies.py": DIES, "logs.py": HEALTHY["a logged traceback"], "local/run.sh": script})
    write({"optional.py": HEALTHY["a traceback as its last words"] + '\nprint("done")'})
    assert faults(seen(view, "bash local/run.sh")) == []


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(
    ("lines", "severity"),
    [
        (["The gradients at all steps are invalid in this epoch. This training was stopped at 1epoch"], "error"),
        (["Monitored metric val_loss = nan is not finite. Previous best was 1.0. Signaling Trainer to stop."], "error"),
        (["epoch 1: loss=2.0", "epoch 2: loss=nan", "epoch 3: loss=nan"], "warning"),
        (["The gradients are NaN (last loss=1.25), giving up"], "error"),
        (["step 1 ctc_loss=1.5 loss=nan"] * 4, "warning"),
        (["Batch 3: Invalid loss, terminating training"], "error"),
        (["TRAIN | Batch 1/9 loss 3.25", *["TRAIN | Batch 1/9 loss nan lr 0.1"] * 6], "warning"),
    ],
)
def test_a_trainer_that_ends_in_nan_and_exits_0(lines, severity, view):
    write({"a.py": f"print(*{lines!r}, sep='\\n')"})
    result = seen(view, "python3 a.py")
    assert_one_fault(result, "a.py", "diverged")
    assert result.first["severity"] == severity


@pytest.mark.parametrize("view", VIEWS)
def test_a_full_disk_is_named_though_python_has_closed_the_file(view):
    write({"a.py": 'import sys\nwith open(sys.argv[1] + "/x", "wb") as file:\n    file.write(bytes(1 << 20))'})
    result = seen(view, "python3 a.py out", "small out size=64k\n", private_mounts=True)
    assert_one_fault(result, "a.py", "disk-full", *([] if view == "explain" else ["/out is full"]))
