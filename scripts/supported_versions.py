#!/usr/bin/env python3
"""Print what pyproject.toml promises: the `oldest` or `newest` Python, or the `lowest` dependencies, for pip."""

import re
import sys
from pathlib import Path

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def main(question: str = "") -> None:
    project = tomllib.loads(Path(__file__).parent.with_name("pyproject.toml").read_text())["project"]
    if unbounded := [needed for needed in project["dependencies"] if not re.match(r"[\w.-]+>=", needed)]:
        sys.exit(f"pyproject.toml gives no lowest version for {unbounded[0]}")
    answers = {
        "oldest": project["requires-python"].removeprefix(">="),
        "newest": re.findall(r"Python :: (3\.\d+)", " ".join(project["classifiers"]))[-1],
        "lowest": "\n".join(needed.replace(">=", "==", 1) for needed in project["dependencies"]),
    }
    print(answers.get(question) or sys.exit(__doc__))


if __name__ == "__main__":
    main(*sys.argv[1:])
