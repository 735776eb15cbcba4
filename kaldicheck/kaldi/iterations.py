"""What the name of a training script's log says of the training."""

import os
import re
from typing import NamedTuple

_JOBS = "train|acc|acc_sum|update|macc|mupdate|align|fmllr|average|select|progress|compute_prob_train"
_NAME = (
    rf"(?:{_JOBS}|(?P<valid>compute_prob_valid))\.(?P<number>\d+)(?:\.\w+)?\.log"
    r"|iter(?P<nnet1>\d+)\.(?:tr|(?P<cv>cv|initial))\.log"
)


class Iteration(NamedTuple):
    training: str  # its directory
    number: int
    data: str  # what the job worked on


def iteration_of(log: str) -> Iteration | None:
    """For a log of an array, give the name with JOB in it: align.3.log may be job 3 of an alignment."""
    directory, name = os.path.split(log)
    if not (match := re.fullmatch(_NAME, name)):
        return None
    is_subset = name.startswith("compute_prob_train")
    data = "valid" if match["valid"] or match["cv"] else "train subset" if is_subset else "train"
    return Iteration(os.path.dirname(directory) or ".", int(match["number"] or match["nnet1"]), data)
