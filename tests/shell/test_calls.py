"""What the text of a script shows about a call."""

import pytest

from kaldicheck.shell.calls import find_call
from kaldicheck.shell.tree import read_script

STEP = "steps/a.sh --nj $nj data/train"
STAGED = """stage=0
. utils/parse_options.sh
if [ $stage -le 1 ]; then
  steps/a.sh data/test
  fi
steps/a.sh data/between
if [ ${stage} -le 2 ] && [ $stop_stage -ge 2 ]; then
if true; then
  :
fi
  if [ $stage -le 3 ]; then steps/a.sh data/inner; fi
  steps/a.sh data/train
else
  steps/a.sh data/other
fi
steps/a.sh data/dev
"""

# "deferred" stands for a handled failure because of which the script may still stop.
FATES = {
    "goes-on": [
        "CALL\necho done",
        "for x in a; do CALL; done",
        "cat a | CALL 2>&1 | tee log",
        "CALL | gzip > out || true",
        "set -o pipefail; set +o pipefail; CALL | b || true",
        "( set -o pipefail; b ); CALL | b || true",
        "CALL &\nwait",
        "start() { CALL & }\nstart\nwait",
        "x=$(CALL)",
        "b || CALL",
        "if b; then CALL; fi",
        "CALL # || true",
        "CALL\n(b) || true",
        "( CALL; b ) || exit 1",
    ],
    "stops": [
        "CALL \\\n  || exit 1",
        "CALL || exit",
        "CALL || {\n  echo no\n  exit 1\n}",
        "CALL || (echo no && exit 1)",
        "CALL || echo no && exit 1",
        "CALL && b || exit -1",
        "CALL || touch $dir/.error &",
        "CALL || echo $x >> $dir/failed",
        "CALL || die no",
        "CALL || error_exit no",
        "CALL || kill $$",
        "CALL || { echo no; false; }",
        "leave() { echo no; exit 2; }\nCALL || leave",
        "! CALL && echo no && exit 1",
        "! CALL && \\\n  echo no && exit 1",
        "if ! CALL; then echo no; exit 1; fi",
        "if CALL; then :; else exit 1; fi",
        "if ! b | CALL; then exit 1; fi",
        "x=$(CALL) || exit 1",
        "CALL; exit $?",
        "( CALL || exit 1 ) &\nwait",
        "f() { CALL || return 1; b; }\nf",
        "CALL <<END || exit 1\nb || true\nEND",
        "set -eo pipefail\nCALL | b || exit 1",
    ],
    "handled": [
        "CALL ||\n  true",
        "echo ' #'; CALL || true",
        "CALL || exit 0",
        "CALL || b",
        "CALL > out 2>&1 || b 2> error.log",
        "CALL || echo no >&2",
        "CALL && b || c",
        "b && CALL || c",
        "x=$(CALL) || x=0\nif [ $x -gt 0 ]; then b $x || exit 1; fi",
        "x=`CALL || echo 0`",
        "if CALL; then b || exit 1; fi",
        "if ! CALL; then b; fi",
        "if b; then :; elif CALL; then :; fi",
        "until CALL; do b; done",
        "b | CALL || true",
        "set -euo pipefail\nCALL | b || true",
        "( CALL ) || true",
        "{ b; CALL; } > out || true",
        "( CALL || exit 1; b ) || true",
        "has() { CALL; }\nif has; then b; fi",
        "f() { CALL || return 1; b; }\nf || true",
        "CALL &\nwait $! || b",
        "time env A=1 CALL || true",
        "CALL <<END || true\nexit 1\nEND",
        "a | b | c\ne | f | CALL || true\ng > h",
        "x=`a` y=`b`; echo `a` `b` é; CALL || true",
    ],
    "deferred": [
        'x=$(CALL)\n[ -z "$x" ] && x=0',
        "CALL\nif [ $? -ne 0 ]; then b; fi",
        "CALL\nstatus=$?\n[ $status = 0 ] || b",
        "CALL | b\nif [ ${PIPESTATUS[0]} != 0 ]; then c; fi",
        "CALL || failed=true\nb\nif $failed; then exit 1; fi",
        "CALL || n=$((n+1))\nb\nexit $n",
        "CALL || bad=1\nb\n[ $bad = 0 ]",
        "CALL || b || exit 1",
        "( CALL ) &\npids+=($!)\nfor p in ${pids[@]}; do wait $p || ((++i)); done\n[ $i -gt 0 ] && echo no && false",
        "if CALL; then b; elif c; then d; else exit 1; fi",
        "if ! CALL; then if $strict; then exit 1; fi; fi",
        "CALL\n[ $? -eq 0 ] || exit 1",
        "CALL || echo no; exit 1",
        "CALL > out || true\nb\n[ -s out ] || exit 1",
        "if CALL; then exit 0; fi\nb\nexit 1",
        "CALL && fast=true",
        ". lib.sh; CALL || give_in",
        "CALL  # errors are ignored",
        "CALL; echo 'ignoring any failure'",
    ],
    "unclear": [
        "CALL && b",
        "if CALL | gzip > out; then b; fi",
        "echo $(CALL) || true",
        "local x=$(CALL) || true",
        "b <(CALL) || true",
        "CALL; echo status $?",
        "CALL; status=$?",
        "f() {\n  CALL\n  b\n}\nf || true",
        "f() { CALL; }\nf || true\nf",
        "f() { CALL; f; }",
        "(\n  CALL\n  b\n) || true",
        "for x in a b; do CALL; done || true",
        "( CALL; [ $? = 0 ] || exit 1 ) &\nwait",
        "set +e\nCALL\nset -e",
        "CALL &\nb &\nwait $! || c",
        "CALL\nCALL || true",
        "if b; then\nCALL || true\n",
    ],
    None: [
        "# CALL\necho CALL\nsteps/data.sh",
        "cat <<END\nCALL || true\nEND",
        "$cmd a.log CALL || true",
        "steps/a.sh --nj $nj data/test || true",
        "steps/a.sh --nj 2 data/train more || true",
        "if $fast; then b; fi",
    ],
}


@pytest.mark.parametrize(("text", "fate"), [(text, fate) for fate, texts in FATES.items() for text in texts])
def test_what_becomes_of_a_failure(text, fate):
    call = find_call(read_script(text.replace("CALL", STEP)), "a.sh", ["--nj", "2", "data/train"])
    assert (call and ("deferred" if call.may_stop_later else call.on_failure)) == fate


def test_a_remark_does_not_excuse_kaldi():
    assert find_call(read_script("copy-feats a b  # ignore silence"), "copy-feats", ["a", "b"]).on_failure == "goes-on"


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ('a.sh "<eps> #0" \'b\'\\ c ""', ["a.sh", "<eps> #0", "b c", ""]),
        ("a.sh $options scp:$data/x $none out.{1,2}", ["a.sh", "--a", "b", "scp:data/x", "out.1", "out.2"]),
        ("a.sh a\\\nb > out c", ["a.sh", "ab", "c"]),
        ("for p in ./fast ./slow; do $p x; done", ["slow", "x"]),
        ("feat-to-dim scp:a - 2> /dev/null", ["feat-to-dim", "scp:a", "-"]),
        ("$PYTHON -u a.py x", ["a.py", "x"]),
        ("$train_cmd JOB=1:$nj a.log b \\| c", ["run.pl", "--mem", "1G", "JOB=1:2", "a.log", "b", "|", "c"]),
    ],
)
def test_a_call_is_found_by_its_words(text, command):
    assert find_call(read_script(text), command[0], command[1:])


@pytest.mark.parametrize(
    ("data", "stage"), [("test", 1), ("between", None), ("train", 2), ("inner", 2), ("other", None), ("dev", None)]
)
def test_the_stage_of_a_call(data, stage):
    assert find_call(read_script(STAGED), "a.sh", [f"data/{data}"]).stage == stage


@pytest.mark.parametrize(
    ("old", "new"), [("data/test", "$data"), (". utils/", "# . utils/"), ("\nfi\nsteps", "\nsteps")]
)
def test_no_stage_where_it_is_in_doubt(old, new):
    assert find_call(read_script(STAGED.replace(old, new)), "a.sh", ["data/train"]).stage is None
