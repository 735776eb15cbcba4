import os
import shutil
import signal
import sys
import tempfile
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

XDG_HOMES = ("XDG_CONFIG_HOME", "XDG_STATE_HOME")
FIXTURES_OF_ROOT = {"nobody", "fuse", "slurm", "grid_engine"}


def pytest_configure(config):
    config.addinivalue_line("markers", "root: needs root, for another user's id, /dev/fuse or a scheduler")


@pytest.hookimpl(tryfirst=True)  # before -m chooses
def pytest_collection_modifyitems(items):
    for item in items:
        if FIXTURES_OF_ROOT & set(item.fixturenames):
            item.add_marker("root")


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid() != 0:
        pytest.skip("needs root")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    """In CI a test may skip only for a feature of the kernel that even root lacks, and not if it needs Kaldi."""
    report = yield
    may_skip = item.get_closest_marker("root") and os.geteuid() == 0 and "kaldi" not in item.fixturenames
    if report.skipped and os.environ.get("CI") and not may_skip and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"no test may skip in CI: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def session_homes(tmp_path_factory):
    """Keeps the user's own defaults and journals from the fixtures that outlive a test."""
    for name in XDG_HOMES:
        os.environ[name] = str(tmp_path_factory.mktemp(name.lower()))
    return tmp_path_factory.mktemp("homes")


@pytest.fixture(autouse=True)
def own_homes(session_homes, monkeypatch):
    """Each test has empty XDG directories, outside its working directory."""
    home = Path(tempfile.mkdtemp(dir=session_homes))
    for name in XDG_HOMES:
        (home / name.lower()).mkdir()
        monkeypatch.setenv(name, str(home / name.lower()))


@pytest.fixture(scope="session")
def kaldi():
    if not shutil.which("copy-feats"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Kaldi is not on PATH; run scripts/dev.py test")


@pytest.fixture
def nobody():
    """For tests that become another user, which only root can."""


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
