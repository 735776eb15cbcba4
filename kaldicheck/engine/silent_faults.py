"""Which stages may exit 0 though their files do not belong together. Asking costs a healthy run nothing."""

from kaldicheck.kaldi.command import parse_command
from kaldicheck.kaldi.word_mappers import LM_COMPILER, TEXT_MAPPER, WORD_MAPPERS
from kaldicheck.stages import Stage


def may_hide_a_fault(stage: Stage) -> bool:
    if stage.failed or not stage.executed:
        return False
    if stage.program == LM_COMPILER:  # it warns of the n-grams that it skips
        return bool(stage.said.counts) or not stage.captured.heard_all
    if not stage.is_kaldi:
        return stage.program in WORD_MAPPERS
    inputs = parse_command(stage.argv).inputs
    return any((one.kind == "graph" and not one.table) or TEXT_MAPPER in one.command_text for one in inputs)
