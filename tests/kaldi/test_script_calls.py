"""What the text of a script shows about a call."""

import pytest

from kaldicheck.kaldi.script_calls import find_call

STEP = "steps/a.sh --nj $nj data/train"
STAGED = """stage=0
. utils/parse_options.sh
if [ $stage -le 1 ]; then
  steps/a.sh data/test
fi
if [ $stage -le 2 ]; then
  if true; then
    :
  fi
  steps/a.sh data/train
fi
steps/a.sh data/dev
"""


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        (f"{STEP}\necho done", "goes-on"),
        (f"for x in a; do {STEP}; done", "goes-on"),
        (f"{STEP} 2>&1 | tee log", "goes-on"),
        (f"{STEP} &\nwait", "goes-on"),
        (f"{STEP} \\\n  || exit 1", "stops"),
        (f"{STEP} || {{\n  echo no\n  exit 1\n}}", "stops"),
        (f"{STEP} ||\n  true", "handled"),
        (f"{STEP} || exit 0", "handled"),
        (f"if ! {STEP}; then b; fi", "handled"),
        (f"until {STEP}; do b; done", "handled"),
        (f"{STEP}\nstatus=$?", "handled"),
        (f"{STEP}  # errors are ignored", "handled"),
        (f"{STEP}; echo 'ignoring any failure'", "handled"),
        (f"{STEP} && b", "unclear"),
        (f"x=$({STEP})", "unclear"),
        (f"f() {{\n  {STEP}\n}}\nf || true", "unclear"),
        (f"(\n  {STEP}\n) || true", "unclear"),
        (f"( {STEP} ) || true", "handled"),
        (f"set +e\n{STEP}\nset -e", "unclear"),
        (f"{STEP} &\nwait $! || b", "unclear"),
        (f"{STEP}\n{STEP} || true", "unclear"),
        (f"# {STEP}\necho {STEP}\nsteps/data.sh", None),
    ],
)
def test_what_becomes_of_a_failure(text, outcome):
    call = find_call(text, "a.sh", ["--nj", "2", "data/train"])
    assert (call and call.on_failure) == outcome


@pytest.mark.parametrize(("data", "stage"), [("data/test", 1), ("data/train", 2), ("data/dev", None)])
def test_the_stage_of_a_call(data, stage):
    assert find_call(STAGED, "a.sh", [data]).stage == stage


def test_no_stage_where_it_is_in_doubt():
    assert find_call(STAGED.replace("data/test", "$data"), "a.sh", ["data/train"]).stage is None
    assert find_call(STAGED.replace(". utils/parse_options.sh", ""), "a.sh", ["data/train"]).stage is None
