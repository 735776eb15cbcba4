"""SIGKILL shows no sender, but the command line of a `timeout` can tell that the job sent it."""

import re
import signal

from kaldicheck.stages import Stage

_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION = r"(\d+\.?\d*|\.\d+)([smhd]?)"
_TIMEOUT_OPTION = r"(?:(?:-[sk] ?|--(?:signal|kill-after)[= ])\S+|-[-a-z]*) "
_ASKS_FOR_KILL = r"(?i)(?:-s ?|--signal[= ])(?:9|(?:SIG)?KILL) |(?:-k ?|--kill-after[= ])[\d.]"


def note_timeout(stage: Stage) -> None:
    """Mark a stage that died of SIGKILL when a `timeout` above it was due to send that. It kills itself too."""
    if stage.outcome.signal != signal.SIGKILL or stage.oom_killed:
        return
    for timeout in (one for one in (stage, *stage.callers) if one.program == "timeout"):
        call = re.match(rf"((?:{_TIMEOUT_OPTION})*){_DURATION} ", " ".join(timeout.argv[1:]))
        if call and re.search(_ASKS_FOR_KILL, call[1]):
            seconds = float(call[2]) * _UNIT_SECONDS[call[3]]  # 0 turns the limit off
            if 0 < seconds <= stage.ended - timeout.started:
                stage.note_signal_from_job(signal.SIGKILL)
