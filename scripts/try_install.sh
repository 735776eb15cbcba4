#!/usr/bin/env bash
# Installs kaldicheck from a wheel and from a git URL, each in a new environment outside the checkout, and uses it
# there. That shows a file or a dependency that the package leaves out. Needs git, and Kaldi on PATH.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'echo "try_install.sh: failed in line $LINENO: $BASH_COMMAND" >&2' ERR
set -o errtrace
unset PYTHONPATH
export XDG_CONFIG_HOME=$work/config PIP_DISABLE_PIP_VERSION_CHECK=1

# expect STATUS TEXT COMMAND...
expect() {
  local status=0
  "${@:3}" > output 2>&1 || status=$?
  if [ "$status" != "$1" ] || ! grep -qF -- "$2" output; then
    cat output >&2
    echo "try_install.sh: wanted status $1 and '$2' from ${*:3}, which exited $status" >&2
    exit 1
  fi
}

# try NAME REQUIREMENT
try() (
  python3 -m venv "$work/$1/venv"
  cd "$work/$1"
  export PATH=$PWD/venv/bin:$PATH XDG_STATE_HOME=$PWD/state
  pip install --quiet "$2"
  expect 0 "$PWD/venv/" python -c 'import kaldicheck; print(kaldicheck.__file__)'
  expect 0 "$PWD/venv/bin/kaldicheck" command -v kaldicheck
  cp "$checkout/tests/launch.py" run.pl
  bash "$checkout/egs/tones/prepare.sh" > prepare.log 2>&1

  expect 0 'kaldicheck: OK' kaldicheck check data
  truncate -s 100000 mfcc/raw.ark
  expect 1 table-truncated kaldicheck check data
  expect 1 table-truncated kaldicheck cmd ./run.pl log/a.log copy-feats scp:data/feats.scp ark:- '|' wc -c
  for supervisor in wrappers trace; do
    expect 65 table-truncated kaldicheck run --supervisor $supervisor -c 'copy-feats scp:data/feats.scp ark:- | wc -c'
  done
  expect 1 table-truncated kaldicheck report --html report.html
  expect 0 table-truncated cat report.html
  echo "$1: run, cmd, check and report --html work"
)

# A repository of the files as they are now, committed or not.
git init --quiet --bare "$work/kaldicheck.git"
git=(git --git-dir "$work/kaldicheck.git" --work-tree "$checkout" -C "$checkout")
"${git[@]}" add --all
"${git[@]}" -c user.name=test -c user.email=test@localhost commit --quiet --message 'The checkout'
git clone --quiet "$work/kaldicheck.git" "$work/source"
python3 -m pip wheel --quiet --no-deps --wheel-dir "$work" "$work/source"
rm -rf "$work/source"

try wheel "$work"/kaldicheck-*.whl
try git "git+file://$work/kaldicheck.git"
