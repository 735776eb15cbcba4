"""Surroundings in which a supervisor could get in the way. Each is a script for bash, in which $RUN is the prefix."""

import os
import random
import shlex
import shutil
import signal

from soak_parts.trees import CALLS, PYTHON

_STATE = "grep -E 'Sig(Ign|Blk)' /proc/self/status"
_ORPHAN = (
    "(sleep 0.05 & echo $! > pid); for _ in {1..100}; do kill -0 $(< pid) || exit 0; sleep 0.05; done; echo zombie"
)
_LATE = "(sleep 20; echo late) & sleep 0.05"
_ODD_VARIABLES = r"-u _ -u RUN -u PWD a.b=1 PS1=x SHLVL=x $'L=\xe2'"
_STARTED = "until [ -e started ]; do sleep 0.02; done"
_NAMESPACES = "unshare" if os.geteuid() == 0 else "unshare --map-root-user"
# Root may look into every process and takes no privilege away, unless it gives up its capabilities.
ORDINARY = "setpriv --securebits +noroot" if os.geteuid() == 0 else ""
FOR_ROOT = ("privileged helper", "helper of another user")


def _job(text: str) -> str:
    return f"$RUN bash -c {shlex.quote(text)}"


def _situations(chance: random.Random) -> dict[str, str]:
    call = f"{chance.choice(CALLS)} {chance.choice([signal.SIGWINCH, signal.SIGCHLD]).value} 500000"
    ignored, ending = chance.choice(["PIPE", "XFSZ", "PIPE XFSZ HUP"]), chance.choice(["TERM", "KILL", "HUP"])
    foreign_python = chance.choice(["PYTHONPATH=$PWD", "PYTHONHOME=$PWD", "PYTHONPATH=$PWD PYTHONINSPECT=1"])
    tidy_up = chance.choice(["trap '' TERM; kill -- -$$", "trap - TERM; kill -- -$$; echo on", "kill -9 -- -$$"])
    return {
        "closed to /proc": f'{ORDINARY} $RUN "$CALLS" {call} closed',
        "execute-only": f'install -m 111 "$CALLS" calls; {ORDINARY} $RUN ./calls {call}',
        "the host's /proc": f'{_NAMESPACES} --pid --fork $RUN "$CALLS" {call}',
        "first process": f"{_NAMESPACES} --pid --fork --mount-proc {_job(_ORPHAN)}",
        "ignored signals": f"trap '' {ignored}; $RUN {_STATE}",
        "another Python": f"touch signal.py site.py select.py; {foreign_python} $RUN printenv PYTHONINSPECT",
        "odd environment": f"f() {{ :; }}; export -f f; env {_ODD_VARIABLES} $RUN env | cksum",
        "directory on stdin": "$RUN readlink /proc/self/fd/0 < /",
        "trap ends its group": f"set -m; {_job(f'trap {shlex.quote(tidy_up)} EXIT; {_LATE}')}; echo $?",
        "caller ends the group": f"set -m; {_job(f'{_LATE}; touch started; wait')} & {_STARTED}; "
        f"kill -{ending} -- -$!; wait $!; echo $?",
        "caller stops the group": f"set -m; {_job('touch started; sleep 0.6; touch on')} & set +m; {_STARTED}; "
        "kill -STOP -- -$!; sleep 1; ls; kill -CONT -- -$!; wait $!; ls",
        "CPU limit": "yes 'a line of a log' | head -c 20000000 > part; "
        f"(ulimit -t 1; {_job('for _ in {1..40}; do cat part; done; exit 3')}; echo $?) | cksum",
        "debugger": _job("sleep 0.5 & strace -o /dev/null -p $!; echo $?"),
        **(_privileged(chance) if os.geteuid() == 0 else {}),
        **(_removed_archive(chance) if shutil.which("copy-feats") else {}),
    }


def _privileged(chance: random.Random) -> dict[str, str]:
    gift = chance.choice(["chmod 4755", "chmod 4711", "chmod 2755", "chmod 2711", "setcap cap_net_raw+ep"])
    gift = chance.choice([gift, gift, "chmod 711 helper; setcap cap_net_raw+p"])
    shown = "./helper -E '^(Name|Uid|Gid|Cap[EP]|SigBlk)' /proc/self/status; echo $?"
    other_user = "setpriv --reuid 65533 --regid 65533 --clear-groups"
    docker = "setpriv --bounding-set -sys_ptrace"
    helper = f'chmod 755 .; cp "$(command -v grep)" helper; chown 65534:65534 helper; {gift} helper'
    scripts = f"{helper}; {ORDINARY} {_job(shown)}", f"{helper}; {docker} {_job(f'{other_user} {shown}')}"
    return dict(zip(FOR_ROOT, scripts, strict=True))


def _removed_archive(chance: random.Random) -> dict[str, str]:
    remove = chance.choice(["rm disk/a", f"{PYTHON} 'import os; os.remove(\"disk/a\")'"])
    job = f"copy-feats ark:in ark,t:disk/a; sleep 0.8; {remove}; head -c 7000000 /dev/zero > disk/b; echo $?"
    on_small_disk = f"mkdir disk; mount -t tmpfs -o size=8m none disk; {_job(job)}"
    return {
        "removed archive": f"seq -f 'u%.0f [ 1 2 ]' 300000 > in; {_NAMESPACES} -m bash -c {shlex.quote(on_small_disk)}"
    }


def situation_names() -> list[str]:
    return list(_situations(random.Random(0)))


def situation(name: str, seed: int) -> str:
    return "ulimit -c 0; " + _situations(random.Random(seed))[name]
