"""Random process trees: pipes, threads, vfork, stops, kills, orphans, 200 parallel jobs, and blocked writes."""

import os
import random
import shlex
import signal
import sys

PYTHON = f"{shlex.quote(os.path.realpath(sys.executable))} -IS -c"
_THREADS = """import os, threading
def work(): os.waitpid(os.posix_spawnp("true", ["true"], os.environ), 0)
threads = [threading.Thread(target=work) for _ in range({n} % 7 + 1)]
[thread.start() for thread in threads]; [thread.join() for thread in threads]
"""
_LEAVES = [
    "echo {n}",
    "sh -c 'exit {n}'; echo $?",
    "seq {n}000 | sort -r | gzip | gzip -d | cksum",
    "yes | head -{n} | wc -l; echo ${{PIPESTATUS[*]}}",
    "sh -c 'kill -KILL $$'; echo $?",
    "sh -c 'kill -SEGV $$'; echo $?",
    "sh -c 'trap \"echo caught\" USR1; kill -USR1 $$; echo after'",
    "sleep 60 & kill -KILL $!; wait $!; echo $?",
    "sh -c 'kill -STOP $$; echo resumed' & until grep -q '^State:.[Tt]' /proc/$!/status; do :; done; "
    "while kill -CONT $!; do sleep 0.01; done; wait $!",
    "sh -c 'kill -STOP $$' & sleep 0.01; kill -KILL $!; wait $!; echo $?",
    "( (sleep 0.01; echo orphan) & ) | cat",
    f"{PYTHON} '{_THREADS}print({{n}})'",
    f'{PYTHON} \'{_THREADS}threading.Thread(target=os.execvp, args=("echo", ["echo", "{{n}}"])).start()\'',
    f'{PYTHON} \'import os, threading; [threading.Thread(target=os.system, args=("exec >&-",)).start() for _ in '
    "range(4)]; os._exit({n})'; echo $?",
]
# Each makes one large write to a slow reader, and does not look at the count. Its child exits meanwhile.
_SLOW_READER = "| {{ head -c 1 > /dev/null; sleep 0.08; cksum; }}"
_WRITERS = [
    f'{PYTHON} \'import os; os.posix_spawnp("sleep", ["sleep", "0.03"], os.environ); '
    f"os.write(1, bytes(range(251)) * {{n}}00)' {_SLOW_READER}",
    f'{PYTHON} \'import os; os.posix_spawnp("sleep", ["sleep", "0.03"], os.environ); '
    f'os.writev(1, [b"a" * {{n}}000, b"", b"b" * 99999, b"c"])\' {_SLOW_READER}',
    f'perl -e \'fork or exec "sleep", "0.03"; syswrite STDOUT, "abc" x {{n}}0000\' {_SLOW_READER}',
]
CALLS = [
    *("write", "writev", "send", "sendmsg", "sendmmsg", "sendfile", "sendfile-to-file", "splice", "urandom", "thread"),
    *("recv-all", "recvmsg-all", "recv-peek", "recvmmsg", "recv-datagram", "epoll", "sigtimedwait", "recv-timeout"),
]
_IGNORED = (signal.SIGWINCH, signal.SIGCHLD, signal.SIGURG, signal.SIGCONT, signal.SIGUSR2)
_BRANCHES = [
    "{0}; {1}",
    "( {0} ) | cat; {1}",
    "{{ ( {0} ) > >(cksum) | cat; }}; {1}",
    'echo "$( {0} )" "$( {1} )"',
    "cat <( {0} ) <( {1} )",
    "( {0} ) > /dev/null & job=$!; ( {1} ); wait $job",
]
_PARALLEL = "for job in {1..200}; do (seq $job | gzip | gzip -d | wc -l; exit $job) & done | sort -n | cksum"


def random_script(seed: int) -> str:
    """For bash. $CALLS is the program built from calls.c."""
    chance = random.Random(seed)
    tree, parallel = _random_tree(chance, 3), _PARALLEL if seed % 25 == 0 else ":"
    return f"ulimit -c 0; {tree}; {_blocking_call(chance)}; {parallel}; exit {seed % 3}"


def _blocking_call(chance: random.Random) -> str:
    if chance.random() < 0.4:
        return chance.choice(_WRITERS).format(n=chance.randint(30, 99))
    return f'"$CALLS" {chance.choice(CALLS)} {chance.choice(_IGNORED).value} {chance.randint(300_000, 900_000)}'


def _random_tree(chance: random.Random, depth: int) -> str:
    if depth == 0 or chance.random() < 0.15:
        return (
            chance.choice(_LEAVES).format(n=chance.randint(1, 99)) if chance.random() < 0.9 else _blocking_call(chance)
        )
    text = chance.choice(_BRANCHES).format(_random_tree(chance, depth - 1), _random_tree(chance, depth - 1))
    return f"bash -c {shlex.quote(text)}" if depth < 3 and chance.random() < 0.3 else text
