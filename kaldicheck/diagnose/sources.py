"""Follows the file of a finding to where it comes from: a link's target, the whole of a split, a copy's original."""

import os
import re

from kaldicheck import codes
from kaldicheck.diagnose.calls import is_script
from kaldicheck.diagnose.evidence import Evidence
from kaldicheck.findings import Finding
from kaldicheck.kaldi.scripts import is_supplied_by_user, is_trained, maker_of, script_arguments, split_source
from kaldicheck.stages import Stage

_EMPTY_JOB_COUNT = re.compile(r"^JOB=1:$|/split(?:utt)?/")
_ABOUT_CONTENT = (
    *(codes.TABLE_TRUNCATED, codes.TABLE_CORRUPT, codes.EMPTY_TABLE, codes.MALFORMED_LINE, codes.WRONG_KIND),
    *(codes.UNSORTED, codes.KEY_DUPLICATE, codes.STAGE_FAILED, codes.MODEL_MISMATCH, codes.DIMENSION_MISMATCH),
)


def follow_to_source(finding: Finding, stage: Stage, unread_job_count: str | None, evidence: Evidence) -> None:
    if _explain_empty_job_count(finding, stage, unread_job_count, evidence) or not (path := finding.path):
        return
    if finding.code in (codes.FILE_MISSING, codes.COMMAND_NOT_FOUND) and (dead := evidence.dead_link(path, stage.cwd)):
        link, target = dead
        finding.message = f"{_needer(stage)} needs {path}, but {link} is a link to {target}, which does not exist"
        finding.advice = "restore what the link points to, or point it to where that is now"
        finding.path = os.path.normpath(os.path.join(os.path.dirname(link), target))
    elif finding.code == codes.FILE_MISSING and evidence.can_read(path, stage.cwd) != "fine":
        _explain_missing(finding, path, stage, evidence)
    elif finding.code in _ABOUT_CONTENT and (split := split_source(path)):
        finding.message += f"; that file was split from {split[0]}"
    elif finding.code in _ABOUT_CONTENT and (original := _original_of(path, stage, evidence)):
        finding.message += f"; that file is a copy of {original}"
        finding.advice = f"restore {original}, or run the step that makes it again"
        finding.path, finding.made_earlier = original, True


def _needer(stage: Stage) -> str:
    return stage.callers[0].program if stage.callers and not stage.executed else stage.program


def _explain_missing(finding: Finding, path: str, stage: Stage, evidence: Evidence) -> None:
    afterwards = ""
    if split := split_source(path):
        whole, shares = split
        access = evidence.can_read(whole, stage.cwd)
        # Steps split again only if feats.scp is newer than the split.
        delete = f"delete {shares}, which holds only copies, so that the step splits the data again"
        if access == "fine":
            finding.message += f"; it is split from {whole}"
            finding.advice = delete
        if access != "missing":
            return
        finding.message += f", because {whole} does not"
        finding.path = path = whole
        afterwards = f"; then {delete}"
    if is_supplied_by_user(path):
        finding.advice = f"no step of Kaldi makes {path}: you supply it, by hand or with your own script{afterwards}"
        finding.made_earlier = path.startswith("data/")
    elif maker := maker_of(path):
        finding.advice = f"{maker} makes it: check the path, and run that step first{afterwards}"
        if is_trained(path):
            finding.advice += "; if it has run already, put back a copy, since a new training replaces the model"
        finding.made_earlier = True


def _directories_given(stage: Stage) -> list[tuple[str, Stage]]:
    scripts = filter(is_script, (stage, *stage.callers))
    return [(word, script) for script in scripts for word in script_arguments(script.argv) if "/" in word]


def _original_of(path: str, stage: Stage, evidence: Evidence) -> str | None:
    for directory, script in _directories_given(stage):
        original = os.path.join(directory, os.path.basename(path))
        if evidence.is_copy(path, original, stage.cwd, script.started):
            return original
    return None


def _explain_empty_job_count(finding: Finding, stage: Stage, unread: str | None, evidence: Evidence) -> bool:
    """After `nj=$(cat DIR/num_jobs)` has given nothing, what fails is far from that file."""
    stages = (stage, *stage.callers)
    words = (*(word for above in stages for word in above.argv), finding.path or "")
    splits_by_nothing = any(s.program == "split_data.sh" and not s.argv[-1].isdigit() for s in stages)
    if not (splits_by_nothing or any(map(_EMPTY_JOB_COUNT.search, words))):
        return False
    files = (os.path.join(directory, "num_jobs") for directory, _ in _directories_given(stage))
    empty = next((path for path in files if (evidence.small_text(path, stage.cwd) or "\n").isspace()
                  and evidence.can_read(path, stage.cwd) == "fine"), None)  # fmt: skip
    if not (path := empty or unread):
        return False
    finding.code, state = (codes.EMPTY_TABLE, "is empty") if empty else (codes.FILE_MISSING, "could not be read")
    finding.message = f"{path} {state}, so {stage.program} was run without a number of jobs"
    finding.advice = "write into it the --nj with which that directory was made: the number of its ali.*.gz or lat.*.gz"
    finding.path, finding.kind = path, None
    return True
