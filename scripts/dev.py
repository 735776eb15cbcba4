#!/usr/bin/env python3
"""Set up a checkout and use it: `dev.py example`, `dev.py test [PYTEST_ARGUMENTS]`, or just `dev.py setup`.

`dev.py exec COMMAND...` runs any command with the package and Kaldi on PATH. Within that,
`dev.py conda DIRECTORY PACKAGE` installs a package of conda-forge.

It needs only Python. The package goes into .venv. Kaldi comes from PATH or KALDI_ROOT, or else conda-forge's cpu
build goes into .kaldi.
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV, KALDI = ROOT / ".venv", ROOT / ".kaldi"
PYTHON = str(VENV / "bin/python")
KALDI_PACKAGE = "kaldi ==5.5.1172 cpu*"


def install_package() -> None:
    done = VENV / "installed"
    copied = [ROOT / "pyproject.toml", *ROOT.glob("bin/*")]  # even an editable install does not follow these
    if done.exists() and all(done.stat().st_mtime > path.stat().st_mtime for path in copied):
        return
    print("Installing kaldicheck and its development tools into .venv", flush=True)
    venv.create(VENV, with_pip=True)
    subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", "--editable", f"{ROOT}[dev]"], check=True)
    done.touch()


def kaldi_directories() -> list[Path]:
    """What PATH still needs for Kaldi's programs."""
    if shutil.which("copy-feats"):
        return []
    if root := os.environ.get("KALDI_ROOT"):
        places = [*Path(root).glob("src/*bin"), Path(root, "tools/openfst/bin"), Path(root, "bin")]
        if any((place / "copy-feats").exists() for place in places):
            return places
        print(f"KALDI_ROOT ({root}) holds no built Kaldi, so it is not used", flush=True)
    done = KALDI / "installed"
    if not done.exists():
        print("Installing conda-forge's Kaldi into .kaldi", flush=True)
        subprocess.run([PYTHON, __file__, "conda", str(KALDI), KALDI_PACKAGE], check=True)
        done.touch()
    return [KALDI / "bin"]


def install_from_conda_forge(directory: str, package: str) -> None:
    import asyncio

    import rattler

    async def install() -> None:
        host = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [package], virtual_packages=host)
        await rattler.install(records, directory, show_progress=sys.stderr.isatty())

    asyncio.run(install())
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down


def main(task: str = "", *arguments: str) -> None:
    commands = {
        "example": ["bash", str(ROOT / "egs/tones/run.sh")],
        "test": [PYTHON, "-m", "pytest", *arguments],
        "exec": list(arguments),
        "setup": ["true"],
    }
    if task == "conda":
        install_from_conda_forge(*arguments)
    if not commands.get(task):
        sys.exit(__doc__)
    try:
        install_package()
        path = [VENV / "bin", os.environ["PATH"], *kaldi_directories()]
    except subprocess.CalledProcessError as error:
        sys.exit(f"dev.py: the set-up failed (exit {error.returncode}); the lines above say why")
    os.environ["PATH"] = os.pathsep.join(map(str, path))
    os.chdir(ROOT)
    os.execvp(commands[task][0], commands[task])


if __name__ == "__main__":
    main(*sys.argv[1:])
