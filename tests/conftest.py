import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from support import ROOT, build_corpus

pytest_plugins = ["isolated"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=50, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], str(ROOT / ".kaldi/bin")])
os.environ["KALDICHECK_DEBUG"] = "1"
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would pass it on as ignored


@pytest.fixture(scope="session")
def kaldi():
    if not shutil.which("copy-feats"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Kaldi is not on PATH; run scripts/dev.py test")


@pytest.fixture
def nobody():
    if os.geteuid() != 0:
        pytest.skip("only root can become another user")


@pytest.fixture(scope="session")
def corpus_template(kaldi, tmp_path_factory):
    return build_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture
def work(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def corpus(corpus_template, work):
    """A working directory with what `support.build_corpus` makes."""
    shutil.copytree(corpus_template, work, dirs_exist_ok=True)
    return work


@pytest.fixture(scope="session", autouse=True)
def launchers(tmp_path_factory):
    """run.pl and slurm.pl on PATH: Kaldi's own if KALDI_SRC names a checkout, else tests/launch.py."""
    directory = tmp_path_factory.mktemp("launchers")
    for name in ("run.pl", "slurm.pl"):
        real = Path(os.environ.get("KALDI_SRC", "."), "egs/wsj/s5/utils/parallel", name)
        (directory / name).symlink_to(real.resolve() if real.exists() else ROOT / "tests/launch.py")
    os.environ["PATH"] += f"{os.pathsep}{directory}"
