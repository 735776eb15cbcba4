"""The one table from content to kind, and the check of a path of any kind."""

from kaldicheck.models import language
from kaldicheck.models.context import Context
from kaldicheck.models.data import DATA_DIRECTORY, check_data_directory, is_data_directory
from kaldicheck.models.files import take_sample
from kaldicheck.models.fst import FST, FST_MAGIC, check_fst
from kaldicheck.models.record import Checked, Kind

# The first that matches wins. Graph and model directories hold phones.txt too, so they come before lang directories.
KINDS = [
    Kind(FST, lambda sample: sample.head.startswith(FST_MAGIC), check_fst),
    Kind(DATA_DIRECTORY, is_data_directory, check_data_directory),
    *language.KINDS,
]


def kind_of(path: str, context: Context) -> Kind | None:
    """Raises OSError."""
    sample = take_sample(path, context)
    return next((kind for kind in KINDS if kind.matches(sample)), None)


def check_path(path: str, context: Context) -> Checked | None:
    """None if it is of no known kind. Raises OSError."""
    kind = kind_of(path, context)
    return kind.check(path, context) if kind else None
