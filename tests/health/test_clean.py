"""`tmp --clean`, always on a private tmpfs."""

from pathlib import Path

import pytest

FEATURES = r"printf 'utt1 \0BCM 1234'"
STALE = f"small t size=8m; mkdir -m 700 t/kaldi.Ab3x; {FEATURES} > t/kaldi.Ab3x/train.ark"
AGE = "find t -depth -exec touch -h -d '-9 days' {} +"


def clean(alone, setup, live=":", options="--yes"):
    """The result, and the names that are left."""
    command = f"kaldicheck tmp t --json report.json --clean {options}"
    # The test's own script names the leftovers, and so would count as their maker.
    result = alone(f"{setup}\n{AGE}\n{live}\nexec bash -c '{command}; status=$?; ls -A t > left; exit $status'")
    return result, Path("left").read_text().split()


def test_without_yes_it_only_lists(alone):
    result, left = clean(alone, STALE, options="")
    assert (result.status, left) == (0, ["kaldi.Ab3x"])
    assert "would remove" in result.out


def test_it_removes_what_the_scripts_leave(alone):
    layouts = {
        "kaldi.Ab3x": f"{FEATURES} > train.ark; : > cv.ark",
        "kaldi.e0Qq": ":",
        "kaldi.work": "seq -f utt%g 30000 | tee utts utts.txt > utts.wav",
        "kaldi.f1X2": "echo spk1 | tee speakers > speakers.tmp",
        "kaldi.t4Rg": "echo 'utt1 98 ' > len.targets; printf ut > len.feats",
        "kaldi.v0C1": "printf '<eps>\\nyes\\n' > voc",
        "kaldi.l4T1": r"printf '\xd6\xfd\xb2\x7e' > utt1.fst; echo %PDF-1.5 > utt1.pdf",
        "root_x7Qa2": "echo spk1 | tee speakers_cv > speakers_trn",
    }
    made = "\n".join(f"mkdir -m 700 t/{name}; (cd t/{name}; {files})" for name, files in layouts.items())
    result, left = clean(alone, f"small t size=8m; chmod g+s t; {made}")
    assert (left, "Removed 8 leftovers" in result.out) == ([], True)


def test_directories_that_may_be_a_persons_are_listed_and_kept(alone):
    cases = {  # what is done to a private directory of that name, and the reason to keep it
        "kaldi.work": ("chmod 755 .; mkdir .git src", "mode is 755"),
        "kaldi.A1b0": (f"chmod 750 .; {FEATURES} > train.ark", "mode is 750"),
        "kaldi.A1b1": ("echo mine > notes.txt", "holds notes.txt"),
        "kaldi.A1b2": (f"{FEATURES} > train.ark; echo mine > .notes", "holds .notes"),
        "kaldi.A1b3": ("mkdir utts; echo mine > utts/notes", "utts is not a regular file"),
        "kaldi.A1b4": ("ln -s ../../precious train.ark", "not a regular file"),
        "kaldi.A1b5": ("mkfifo utts", "not a regular file"),
        "kaldi.A1b6": ("echo 'utt1 [ 1 2 ]' > train.ark", "train.ark does not hold"),
        "kaldi.A1b7": ("echo 'utt1 is too noisy' > utts", "utts does not hold"),
        "kaldi.A1b8": ("seq 99999 > utts; echo 'ask about these' >> utts", "utts does not hold"),
        "kaldi.A1b9": (f"{FEATURES} > train.ark; ln train.ark ../linked", "another hard link"),
        "kaldi.A1c0": (f"{FEATURES} > train.ark; chmod a-w train.ark", "given mode 4"),
        "kaldi.A1c1": (f"{FEATURES} > cv.ark", "just these files"),
        "kaldi.A1c2": (f"{FEATURES} > train.ark; echo a > voc", "just these files"),
        "kaldi.A1c3": (r"printf '\xd6\xfd\xb2\x7e' > G.fst", "just these files"),
        "kaldi.A1c4": ("echo %PDF > thesis.pdf", "just these files"),
        "kaldi.A1c5": (r"printf '\xd6\xfd\xb2\x7e' > G.fst; echo %PDF > thesis.pdf", "just these files"),
        "kaldi.A1c6": ("echo a | tee text segments > wav.scp", "just these files"),
        "kaldi.data": (f"{FEATURES} | tee train.ark > cv.ark", "chosen its name"),
        "kaldi.exp2": ("echo utt1 > utts", "chosen its name"),
        "kaldi.TEST": (":", "chosen its name"),
        "kaldi.2024": ("echo a > voc", "chosen its name"),
        "root_lists": ("echo spk1 | tee speakers_cv > speakers_trn", "chosen its name"),
        "root_x7Qa2": ("echo spk1 | tee speakers_cv speakers_trn > speakers_test", "holds speakers_test"),
    }
    made = "\n".join(f"mkdir -m 700 t/{name}; (cd t/{name}; {steps})" for name, (steps, _) in cases.items())
    assert_kept(alone, made, cases)


def test_files_that_may_be_a_persons_are_listed_and_kept(alone):
    cases = {
        "sortedlist": ("seq 1000", "chosen its name"),
        "sortResult": ("seq 1000", "chosen its name"),
        "sortByName": ("seq 1000", "chosen its name"),
        "sortedIDs1": ("seq 1000", "chosen its name"),
        "sort202401": ("seq 1000", "chosen its name"),
        "sortk9XbQ1": ("seq 1000; chmod 644 t/sortk9XbQ1", "mode is 644"),
        "sortk9XbQ2": ("echo 'a note'", "too few lines"),
        "sortk9XbQ3": ("seq 1000 | rev", "not sorted"),
        "sortk9XbQ4": ("seq 99999; echo 5", "not sorted"),
        "sortk9XbQ5": ("seq 9999 | gzip", "too few lines"),
    }
    made = "\n".join(f"(umask 77; {{ {steps}; }} > t/{name})" for name, (steps, _) in cases.items())
    assert_kept(alone, made, cases)


def assert_kept(alone, made, cases):
    result, left = clean(alone, f"small t size=8m; {made}")
    reasons = {Path(found["path"]).name: found["kept_because"] for found in result.report["facts"]["leftovers"]}
    assert set(cases) <= set(left)
    assert {name: reasons[name] for name, (_, reason) in cases.items() if reason not in reasons[name]} == {}


def test_other_names_are_not_even_listed(alone):
    made = "mkdir -m 700 t/{kaldi.backup,tmp.Ab3x,sortk9XbQ2,lists_x7Qa2}; touch t/{kaldi.Ab3x,lists_x7Qa2/speakers}"
    result, left = clean(alone, f"small t size=8m; {made}")
    assert (len(left), result.report["facts"]["leftovers"]) == (5, [])


@pytest.mark.parametrize("options", ["", "-k1,1 -u", "-k2,2nr", "-k3", "-g -k2"])
def test_it_removes_what_a_killed_sort_left(alone, options):
    spill = f"""small t size=32m; mkfifo in; LC_ALL=C sort {options} -S 256k -T t < in > /dev/null & exec 8> in
        awk 'BEGIN {{ for (i = 0; i < 30000; i++) print "utt" i * 7919 % 30011, i * 31 % 977, "w" i % 89 }}' >&8
        until_blocked $! pipe; kill -9 $!; wait
        for file in t/*; do mv $file t/sortk9Xb$((10 + n++)); done; ls t > spilled"""  # names that are not like words
    assert (clean(alone, spill)[1], len(Path("spilled").read_text().split()) > 3) == ([], True)


def test_listing_does_not_make_a_leftover_look_used(alone):
    assert clean(alone, STALE, live="kaldicheck tmp t --clean")[1] == []


def test_a_file_that_is_added_after_the_listing_is_kept(alone):
    Path("late.py").write_text("""import math, os
from kaldicheck.health.leftovers import find_leftovers, remove
(found,), _ = find_leftovers(os.path.abspath("t"), 0, math.inf)
open(found.entry.path + "/notes", "w").close()
print(found.kept_because)
remove([found], os.path.abspath("t"), 0)
print(*sorted(os.listdir(found.entry.path)))""")
    assert alone(f"{STALE}; exec python3 late.py").out == "None\nnotes train.ark\n"


def test_the_verdict_is_that_after_cleaning(alone):
    result, left = clean(alone, f"{STALE}; head -c 8m /dev/zero >> t/kaldi.Ab3x/train.ark")
    assert (result.status, left) == (0, [])


@pytest.mark.parametrize(
    ("live", "reason"),
    [
        ("sleep 60 < t/kaldi.Ab3x/train.ark & until_blocked $! sleep", "has it open"),
        ("(cd t/kaldi.Ab3x; exec sleep 60) & until_blocked $! sleep", "works in it"),
        ("sh -c 'sleep 60; :' ark:t/kaldi.Ab3x/train.ark & until_blocked $! wait", "in its arguments"),
        ("TMPDIR=$PWD/t/kaldi.Ab3x sleep 60 & until_blocked $! sleep", "in its environment"),
        ("echo 'sleep 60; :' > train.sh; bash train.sh & until_blocked $! wait; touch -d '-9 days' t/*", "train.sh"),
        ("touch t/kaldi.Ab3x/cv.ark", "used within the last 24 h"),
        ("touch -a t/kaldi.Ab3x/train.ark", "used within"),
        ("touch precious; mount --bind precious t/kaldi.Ab3x/train.ark", "is mounted in it"),
    ],
)
def test_what_is_kept(alone, live, reason):
    result, left = clean(alone, STALE, live)
    assert left == ["kaldi.Ab3x"]
    assert reason in result.report["facts"]["leftovers"][0]["kept_because"]


@pytest.mark.parametrize("path", ["t/kaldi.Ab3x", "t/kaldi.Ab3x/train.ark"])
def test_even_root_leaves_other_users_files(alone, nobody, path):
    assert clean(alone, f"{STALE}; chown 65534 {path}")[1] == ["kaldi.Ab3x"]


def test_links_are_never_followed(alone):
    links = "mkdir precious; touch precious/voc; chmod 700 precious; ln -s $PWD/precious t/kaldi.Ln1k"
    assert clean(alone, f"{STALE}; {links}")[1] == ["kaldi.Ln1k"]
    assert Path("precious/voc").exists()


def test_older_than(alone):
    assert clean(alone, STALE, options="--yes --older-than 240")[1] == ["kaldi.Ab3x"]


def test_yes_alone_is_a_usage_error(alone):
    assert alone("kaldicheck tmp --yes").status == 3


CLEAN = "kaldicheck tmp t --json report.json --clean --yes --older-than 0"
WAITS = "touch ready; sleep 60; :"
# Each is started before the directory is there, and shows its name nowhere.
SCRIPTS = {
    "file": f"echo '{WAITS}' > job.sh; bash job.sh",
    "text": f"sh -ec '{WAITS}'",
    "stdin": f"bash <<< '{WAITS}'",
    "python": """python3 - <<< 'import time; open("ready", "w"); time.sleep(60)'""",
    "perl": """perl -e 'open F, ">ready"; sleep 60'""",
}


@pytest.mark.parametrize("script", SCRIPTS)
@pytest.mark.parametrize("has_ended", [False, True])
def test_a_directory_is_kept_for_as_long_as_an_older_script_runs(alone, script, has_ended):
    start = f"{SCRIPTS[script]} & until_exists ready; until_blocked $! 'wait|sleep|select'"
    result, left = clean(alone, f"{start}; {STALE}", "kill $!; wait $!" if has_ended else ":")
    assert left == ([] if has_ended else ["kaldi.Ab3x"])
    assert ("may have made it, and still runs" in result.out) != has_ended


@pytest.mark.parametrize(
    "bystander",
    [
        "sleep 60 &",
        "mkfifo commands; bash <> commands & until_blocked $! pipe",
        f"sleep 3.1; {SCRIPTS['file']} & until_exists ready",
    ],
    ids=["program", "idle shell", "younger script"],
)
def test_other_processes_keep_nothing(alone, bystander):
    assert clean(alone, STALE, live=f"{bystander}\n:", options="--yes --older-than 0")[0].status == 0
    assert Path("left").read_text() == ""


@pytest.mark.parametrize(
    ("job", "scp"),
    [
        ("bash job.sh", "train.scp"),
        ("bash job.sh exp", "exp/train.scp"),
        ("bash job.sh --feats=scp:exp/a.scp", "exp/a.scp"),
    ],
)
def test_a_directory_is_kept_for_a_younger_job_whose_scp_points_into_it(alone, job, scp):
    files = f"mkdir exp; echo 'utt1 t/kaldi.Ab3x/train.ark:5' > {scp}; echo '{WAITS}' > job.sh"
    result, left = clean(alone, STALE, live=f"{files}; sleep 3.1; {job} & until_exists ready")
    assert (left, f"may read {scp}, which names it" in result.out) == (["kaldi.Ab3x"], True)


def test_a_script_that_cleans_keeps_its_own_directory(alone):
    Path("job.sh").write_text(f"place=$(mktemp -d t/kaldi.XXXX); mv $place t/kaldi.Ab$((3))x\n{CLEAN}\nls t")
    assert alone("small t size=8m; exec bash job.sh").out.splitlines()[-1] == "kaldi.Ab3x"


def test_a_process_whose_files_are_hidden_keeps_all(alone):
    Path("hide.c").write_text("#include <sys/prctl.h>\n#include <unistd.h>\nint main() { prctl(4, 0); pause(); }")
    live = "gcc hide.c -o hide; ./hide & until_blocked $! pause"
    result = alone(f"{STALE}; {live}; exec setpriv --securebits +noroot {CLEAN}")
    assert "hide (pid" in result.report["facts"]["leftovers"][0]["kept_because"]


def test_a_container_keeps_what_jobs_outside_may_use(alone):
    result = alone(f"{STALE}; mkdir t/tmp; mv t/kaldi.* t/tmp; mount --bind t/tmp t; exec {CLEAN}")
    assert "outside this container" in result.report["facts"]["leftovers"][0]["kept_because"]
