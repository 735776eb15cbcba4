"""What shells and Kaldi say about how another process ended."""

import re
import signal
from typing import NamedTuple

_SIGNALS = {
    "Hangup": signal.SIGHUP,
    "Quit": signal.SIGQUIT,
    "Illegal instruction": signal.SIGILL,
    "Aborted": signal.SIGABRT,
    "Abort trap: 6": signal.SIGABRT,
    "Bus error": signal.SIGBUS,
    "Floating point exception": signal.SIGFPE,
    "Killed": signal.SIGKILL,
    "Segmentation fault": signal.SIGSEGV,
    "Broken pipe": signal.SIGPIPE,
    "Terminated": signal.SIGTERM,
    "CPU time limit exceeded": signal.SIGXCPU,
    "File size limit exceeded": signal.SIGXFSZ,
}
_ENDING = rf"(?P<ending>{'|'.join(_SIGNALS)}|Done|Exit \d{{1,3}})(?:: \d+)? *(?:\(core dumped\))?"
_OF_BASH = re.compile(rf"(?P<opening>\S+: (?:line \d+: )?)? *\d+ {_ENDING} *(?P<piped>\| )?(?P<command>.*)")
_OF_DASH = re.compile(_ENDING)


class ExitStatus(NamedTuple):
    exit_code: int | None
    signal: int | None


class Notice(NamedTuple):
    status: ExitStatus
    command: str | None  # as the script has it, with variables unexpanded. dash does not say
    piped: bool = False  # it read from the command of the notice before


def read_notice(line: str) -> Notice | None:
    if (match := _OF_BASH.fullmatch(line)) and match["command"] and (match["opening"] or match["piped"]):
        return Notice(_status(match["ending"]), match["command"], bool(match["piped"]))
    if (match := _OF_DASH.fullmatch(line)) and match["ending"] in _SIGNALS:
        return Notice(_status(match["ending"]), None)
    return None


def signal_described_as(words: str) -> int | None:
    return _SIGNALS.get(words.strip())


def _status(ending: str) -> ExitStatus:
    if ending in _SIGNALS:
        return ExitStatus(None, _SIGNALS[ending])
    return ExitStatus(int(ending.partition(" ")[2] or 0), None)


def from_wait_status(number: int) -> ExitStatus:
    """Kaldi prints what pclose returned: 256 is exit 1, and 9 is SIGKILL."""
    return ExitStatus(None, number & 127) if number & 127 else ExitStatus(number >> 8 & 255, None)


def behind_shell(status: ExitStatus) -> ExitStatus:
    """How the stage ended whose status a shell passed on: 137 is SIGKILL."""
    code = status.exit_code or 0
    return ExitStatus(None, code - 128) if 128 < code < 160 else status
