"""Real launchers and pools, each healthy and failing."""

import importlib.util
import os
import shutil
import socket

import pytest
from python_support import VIEWS, assert_one_fault, faults, seen, write
from support import sh

pytestmark = pytest.mark.usefixtures("work")

FAULT = """
import os, signal, sys
def work(item):
    if item == 1 and sys.argv[1] == "raises":
        raise ValueError("bad batch of utterance s2-u3")
    if item == 1 and sys.argv[1] == "exits":
        os._exit(3)
    if item == 1 and sys.argv[1] == "killed":
        signal.raise_signal(signal.SIGKILL)
    return item
"""
PROGRAMS = {
    "pool": "import multiprocessing\nwith multiprocessing.Pool(2) as pool:\n    pool.map(work, range(4))",
    "futures": "import concurrent.futures as f\nwith f.ProcessPoolExecutor(2) as p:\n    list(p.map(work, range(4)))",
    "process": "import multiprocessing\nworker = multiprocessing.Process(target=work, args=[1])\n"
    "worker.start()\nworker.join()",
    "ranks": "import torch, torch.distributed as ranks\nranks.init_process_group('gloo')\nranks.barrier()\n"
    "work(ranks.get_rank())\nranks.all_reduce(torch.ones(3))\nranks.barrier()\nranks.destroy_process_group()",
    "loader": """import torch
class Data:
    def __len__(self): return 4
    def __getitem__(self, item): return torch.ones(400_000) * work(item)
list(torch.utils.data.DataLoader(Data(), num_workers=2))""",
    "spawn": "import torch\nif __name__ == '__main__':\n    torch.multiprocessing.spawn(work, nprocs=2)",
}
RAISED = ("stage-failed", "ValueError: bad batch", "train.py:4, in work")
KILLED = ("killed", "SIGKILL")


def needs(what, is_there):
    if not is_there:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


@pytest.fixture
def torch():
    needs("torch", importlib.util.find_spec("torch"))


def check(result, expected):
    if expected is None:
        assert (faults(result), result.status) == ([], 0)
    else:
        assert_one_fault(result, "train.py", *expected)


def check_run_and_its_log(command, expected, prelude="", **options):
    """One run serves for both, since torch takes seconds to load."""
    result = sh(
        f"{prelude}kaldicheck run --json report.json -- bash -c 'exec {command} &> out.log'", timeout=180, **options
    )
    check(result, expected)
    key = result.first["key"] if expected else None
    check(sh("kaldicheck explain --json report.json out.log"), expected)
    return key


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("program", ["pool", "futures"])
@pytest.mark.parametrize(("mode", "expected"), [("healthy", None), ("raises", (*RAISED, "a worker of"))])
def test_pools(program, mode, expected, view):
    write({"train.py": FAULT + PROGRAMS[program]})
    check(seen(view, f"python3 train.py {mode}"), expected)


@pytest.mark.parametrize(
    ("program", "mode", "expected"),
    [("futures", "killed", KILLED), ("process", "killed", KILLED), ("process", "raises", RAISED)],
)
def test_workers_that_only_a_tracer_sees(program, mode, expected):
    write({"train.py": FAULT + PROGRAMS[program]})
    check(seen("trace", f"python3 train.py {mode}"), (*expected, "a worker of train.py"))


def torchrun():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    loopback = f"--master-addr 127.0.0.1 --local-addr 127.0.0.1 --master-port {port}"
    return f"env GLOO_SOCKET_IFNAME=lo python3 -m torch.distributed.run --nproc-per-node 2 {loopback}"


@pytest.mark.usefixtures("torch")
@pytest.mark.parametrize(
    ("mode", "expected"), [("healthy", None), ("raises", RAISED), ("killed", KILLED), ("exits", ("stage-failed",))]
)
def test_two_ranks_under_torchrun(mode, expected):
    write({"train.py": FAULT + PROGRAMS["ranks"]})
    key = check_run_and_its_log(f"{torchrun()} train.py {mode}", expected and (*expected, "rank 1 of train.py"))
    assert key == ("s2-u3" if mode == "raises" else None)


@pytest.mark.usefixtures("torch")
def test_wrappers_name_the_rank_from_what_torchrun_printed():
    write({"train.py": FAULT + PROGRAMS["ranks"]})
    check(seen("wrappers", f"{torchrun()} train.py killed", timeout=180), (*KILLED, "rank 1 of train.py"))


@pytest.mark.usefixtures("torch")
@pytest.mark.parametrize(
    ("program", "mode", "expected"),
    [
        ("loader", "healthy", None),
        ("loader", "raises", (*RAISED, "DataLoader worker 1 of")),
        ("loader", "killed", (*KILLED, "a DataLoader worker of")),
        ("spawn", "healthy", None),
        ("spawn", "raises", (*RAISED, "process 1 of")),
        ("spawn", "killed", KILLED),
    ],
)
def test_workers_of_pytorch(program, mode, expected):
    write({"train.py": FAULT + PROGRAMS[program]})
    check_run_and_its_log(f"python3 train.py {mode}", expected)


@pytest.mark.usefixtures("torch")
def test_full_shared_memory():
    write({"train.py": FAULT + PROGRAMS["loader"]})
    expected = ("disk-full", "shared memory", "/dev/shm")
    check_run_and_its_log("python3 train.py healthy", expected, "small /dev/shm size=1m\n", private_mounts=True)
    enlarged = "small /dev/shm size=1m; mount -o remount,size=8g none /dev/shm; python3 train.py healthy"
    assert sh(enlarged, private_mounts=True, timeout=180).status == 0


@pytest.mark.parametrize(("mode", "expected"), [("healthy", None), ("raises", RAISED), ("killed", KILLED)])
def test_gnu_parallel(mode, expected):
    needs("GNU parallel", shutil.which("parallel"))
    write({"train.py": FAULT + "work(int(sys.argv[2]))"})
    check(seen("trace", f"PARALLEL_HOME=$PWD/home parallel -j2 python3 train.py {mode} ::: 1 2 3 4"), expected)


@pytest.mark.parametrize("afterwards", ["", "; echo done"])
def test_xargs_goes_on_with_other_jobs(afterwards):
    write({"train.py": FAULT + "work(int(sys.argv[2]))"})
    check(seen("trace", f"seq 3 | xargs -n1 python3 train.py raises{afterwards}"), RAISED)
