import subprocess

import pytest
from support import ROOT


@pytest.fixture(params=["trace", "wrappers"])
def run(request):
    return f"kaldicheck run --json report.json --supervisor {request.param}"


@pytest.fixture(scope="session")
def calls(tmp_path_factory):
    program = tmp_path_factory.mktemp("calls") / "calls"
    subprocess.run(["cc", "-pthread", "-o", program, ROOT / "scripts/soak_parts/calls.c"], check=True)
    return program
