"""What a CTC check assumed and counted, as lines for people."""

from typing import Any

from kaldicheck.ctc.tokens import FORMATS
from kaldicheck.units import counted


def summary_lines(tokens_path: str, directory: str, facts: dict[str, Any]) -> list[str]:
    units = {"char": "characters", "word": "words", "piece": "pieces", "id": "ids, as written in the text"}
    inferred = [
        "words, spelled by the lexicon" if facts["token_format"] == "lexicon" else units[facts["unit"]],
        *([f"{facts['case']}-cased"] if facts["case"] != "keep" else []),
        f"blank {facts['blank']}" if facts["blank"] else "blank not in the list",
        f"unknowns become {facts['unk']}" if facts["unk"] else "unknowns are dropped",
        f"{facts['space']!r} between words" if facts["space"] else "no token between words",
    ]
    return [
        f"Tokens: {facts['tokens']:,} in {tokens_path}, read as {FORMATS[facts['token_format']]}",
        f"Labels: {'; '.join(inferred)}",
        f"Frames: from {facts['frames_from']}; subsampling {facts['subsampling']}",
        f"{directory}: {counted(facts['utterances'], 'utterance')} of up to {counted(facts['most_labels'], 'label')}, "
        f"{facts['rejected']:,} unfit for {facts['backend']}",
    ]
