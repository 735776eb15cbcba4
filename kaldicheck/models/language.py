"""The kinds and comparisons of the language side: recipes, dictionaries, lang directories and LMs."""

from kaldicheck.models.record import Comparison, Kind

KINDS: list[Kind] = []
COMPARISONS: list[Comparison] = []
