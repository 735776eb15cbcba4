"""The one table of kinds that must agree, and the comparison of any number of checked paths."""

from kaldicheck.findings import Finding
from kaldicheck.models import language
from kaldicheck.models.context import Context
from kaldicheck.models.record import Checked

COMPARISONS = [*language.COMPARISONS]


def compare_all(paths: list[Checked], context: Context) -> list[Finding]:
    """Among several of a kind, such as two models and their two graphs, each needs only one partner that fits."""
    findings = []
    for comparison in COMPARISONS:
        results = {
            (i, j): comparison.compare(first, second, context)
            for i, first in enumerate(paths)
            for j, second in enumerate(paths)
            if i != j and first.kind in comparison.first and second.kind in comparison.second
        }
        fitting = [pair for pair, found in results.items() if all(finding.severity == "note" for finding in found)]
        firsts, seconds = {i for i, _ in fitting}, {j for _, j in fitting}
        for (i, j), found in results.items():
            if (i, j) in fitting or i not in firsts or j not in seconds:
                findings += found
    return findings
