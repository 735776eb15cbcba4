"""A data directory, as one of the things that must fit a model."""

from kaldicheck.models.context import Context
from kaldicheck.models.record import Checked, Sample

DATA_DIRECTORY = "data directory"


def is_data_directory(sample: Sample) -> bool:
    return bool(sample.names & {"utt2spk", "spk2utt", "wav.scp", "feats.scp"})


def check_data_directory(path: str, context: Context) -> Checked:
    context.leave_out(path, "`kaldicheck data` checks data directories")
    return Checked(path, DATA_DIRECTORY)
