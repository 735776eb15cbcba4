import ast
import re
import sys

import pytest
from support import ROOT, sh

import kaldicheck

PACKAGE = ROOT / "kaldicheck"
COMMANDS = ["run", "cmd", "explain", "ark", "tap", "data", "ctc", "tmp", "health"]
# Each may import only from those before it.
LAYERS = [
    "words",
    "programs",
    "findings",
    "stages",
    "host",
    "render",
    "tables",
    "cluster",
    "supervise",
    "logs",
    "corpus",
    "diagnose",
    "checks",
    "cli",
]


def test_imports_point_one_way():
    for path in PACKAGE.rglob("*.py"):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if layer in LAYERS and path.name != "on_node.py":
            imports = [
                node.module for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)
            ]
            used = {module.split(".")[1] for module in imports if module.startswith("kaldicheck.")}
            assert used <= set(LAYERS[: LAYERS.index(layer) + 1]), path


def test_every_finding_code_is_explained():
    from kaldicheck.logs.messages.lookup import ENTRIES

    source = "".join(path.read_text() for path in PACKAGE.rglob("*.py"))
    codes = set(re.findall(r'(?:Finding|Fault|Flaw|Damage|error|(?:audio|utterance)_fault)\(\s*"([a-z-]+)"', source))
    explained = set(re.findall(r"^\| `([a-z-]+)`", (ROOT / "docs/findings.md").read_text(), re.MULTILINE))
    assert (codes | {entry.code for entry in ENTRIES if entry.code}) - explained == set()


def test_run_starts_without_heavy_imports(work):
    loaded = sh(f"{sys.executable} -X importtime -m kaldicheck run true").err
    assert ("click" in loaded, re.findall(r"\| +(numpy|kaldiio|psutil|prometheus_client)$", loaded, re.MULTILINE)) == (
        True,
        [],
    )


def test_the_public_names_exist():
    assert all(callable(getattr(kaldicheck, name)) for name in kaldicheck.__all__)


@pytest.mark.parametrize("command", COMMANDS)
def test_help(command):
    assert sh(f"kaldicheck {command} --help").out.startswith(f"Usage: kaldicheck {command} ")


def test_version_and_completion():
    assert sh("kaldicheck --version").out == f"kaldicheck {kaldicheck.__version__}\n"
    completed = sh("_KALDICHECK_COMPLETE=bash_complete COMP_WORDS='kaldicheck run --fa' COMP_CWORD=2 kaldicheck").out
    assert completed == "plain,--fail-fast\n"
