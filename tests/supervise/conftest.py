import pytest


@pytest.fixture(params=["trace", "wrappers"])
def run(request):
    return f"kaldicheck run --json report.json --supervisor {request.param}"
