#!/usr/bin/env bash
# Three runs on real Kaldi: a healthy one, errors that are harmless, and a failure that exit 0 hides.
# Needs kaldicheck and Kaldi's programs on PATH, and works in egs/tones/work.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
rm -rf "$here/work"
mkdir "$here/work"
cd "$here/work"
ulimit -c 0

# show TITLE EXPECTED_STATUS COMMAND...
show() {
  printf '\n=== %s\n$ kaldicheck run %s\n' "$1" "${*:3}"
  local status=0
  kaldicheck run "${@:3}" || status=$?
  echo "(exit $status)"
  [ "$status" = "$2" ] || { echo "expected exit $2" >&2; exit 1; }
}

bash ../prepare.sh 2> prepare.log || { cat prepare.log >&2; exit 1; }

show "A healthy run: nothing to report" 0 ../score.sh

show "Errors that mean nothing: feat-to-dim leaves early, and SIGPIPE is ignored" 0 ../dimension.sh

cp mfcc/raw.ark mfcc/whole.ark
truncate -s 380000 mfcc/raw.ark
show "A hidden failure: the features are cut short, and the script still exits 0" 65 ../score.sh
mv mfcc/whole.ark mfcc/raw.ark
