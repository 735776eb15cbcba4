"""Facts about the scripts in Kaldi's steps/ and utils/."""

import glob
import re
from collections.abc import Sequence

_FIRST_PASS = re.compile(r"/pre_ali\.\d+\.gz\b")


def uses_first_pass(argv: Sequence[str]) -> bool:
    """Whether this writes or reads the alignments that align_fmllr.sh and its like make only to estimate transforms.

    Their second pass starts again from all utterances.
    """
    return any(map(_FIRST_PASS.search, argv))


def job_directory_of(word: str) -> str | None:
    """Scripts cut a table down to one job's share by the utt2spk that lies beside the job's features."""
    return word.removesuffix("utt2spk") if word.endswith("/utt2spk") else None


def source_patterns(file_name: str) -> list[str]:
    """The feature scripts delete each job's wav_NAME.N.scp as they end. Its lines are in data/NAME/wav.scp too."""
    part = re.fullmatch(r"wav_(.+)\.\d+\.scp", file_name)
    return [f"data/{between}{glob.escape(part[1])}/wav.scp" for between in ("", "*/")] if part else []
