#!/usr/bin/env bash
# Installs kaldicheck as a user would, each time in a new environment outside the checkout, and runs smoke_test.sh
# there: from a git URL, and from a wheel on the oldest and the newest supported Python. The oldest gets the lowest
# versions that pyproject.toml allows. Run it through `scripts/dev.py exec`; it needs git and sox.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'echo "try_install.sh: failed in line $LINENO: $BASH_COMMAND" >&2' ERR
set -o errtrace
unset PYTHONPATH
export PIP_DISABLE_PIP_VERSION_CHECK=1

# try NAME PYTHON PIP_ARGUMENT...
try() (
  "$2" -m venv "$work/$1/venv"
  mkdir "$work/$1/use"
  cd "$work/$1/use"
  export PATH=$work/$1/venv/bin:$PATH
  pip install --quiet "${@:3}"
  [[ $(python -c 'import kaldicheck; print(kaldicheck.__file__)') == "$work/$1"/venv/* ]]
  [[ $(command -v kaldicheck) == "$work/$1"/venv/bin/kaldicheck ]]
  "$checkout/scripts/smoke_test.sh"
  echo "$1: kaldicheck works on $(python --version)"
)

# A repository of the files as they are now, committed or not.
git init --quiet --bare "$work/kaldicheck.git"
git=(git --git-dir "$work/kaldicheck.git" --work-tree "$checkout" -C "$checkout")
"${git[@]}" add --all
"${git[@]}" -c user.name=test -c user.email=test@localhost commit --quiet --message 'The checkout'
git clone --quiet "$work/kaldicheck.git" "$work/source"
python3 -m pip wheel --quiet --no-deps --wheel-dir "$work" "$work/source"
rm -rf "$work/source"

supported() { python3 "$checkout/scripts/supported_versions.py" "$1"; }
supported lowest > "$work/lowest.txt"
for age in oldest newest; do
  version=$(supported $age)
  python3 "$checkout/scripts/dev.py" conda "$work/python-$age" "python $version.*"
done

try git python3 "git+file://$work/kaldicheck.git"
try oldest "$work/python-oldest/bin/python" --requirement "$work/lowest.txt" "$work"/kaldicheck-*.whl
try newest "$work/python-newest/bin/python" "$work"/kaldicheck-*.whl
