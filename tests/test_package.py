import re
import sys

from support import ROOT, sh

import kaldicheck
from kaldicheck import codes


def test_every_finding_code_has_a_row_in_the_docs():
    declared = {value for name, value in vars(codes).items() if name.isupper()}
    assert declared == set(re.findall(r"^\| `([a-z-]+)`", (ROOT / "docs/findings.md").read_text(), re.MULTILINE))


def test_run_starts_without_heavy_imports(work):
    loaded = sh(f"{sys.executable} -X importtime -m kaldicheck run true").err
    assert ("click" in loaded, re.findall(r"\| +(numpy|kaldiio|psutil|prometheus_client)$", loaded, re.MULTILINE)) == (
        True,
        [],
    )


def test_the_public_names_exist():
    assert all(callable(getattr(kaldicheck, name)) for name in kaldicheck.__all__)


def test_version_and_completion():
    assert sh("kaldicheck --version").out == f"kaldicheck {kaldicheck.__version__}\n"
    completed = sh("_KALDICHECK_COMPLETE=bash_complete COMP_WORDS='kaldicheck run --fa' COMP_CWORD=2 kaldicheck").out
    assert completed == "plain,--fail-fast\n"
