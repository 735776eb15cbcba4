"""The collection that merges like findings."""

from kaldicheck import codes
from kaldicheck.findings import Finding, MergedFindings, StageView


def failure(log, message="failed", keys=(), dim=None):
    stage = StageView("copy-feats", ["copy-feats"], log, dim=dim)
    return Finding(codes.NON_FINITE, "error", message, stage=stage, keys=list(keys), pipeline=[stage])


def test_every_case_is_counted_and_only_the_first_are_listed():
    merged = MergedFindings(evidence_limit=3)
    finding = merged.add("nan", failure(None))
    for number in range(250):
        merged.count_case("nan", f"u{number}")
        merged.quote_case("nan", lambda: "a case")
    assert (finding.count, finding.key, finding.keys[-1], len(finding.evidence)) == (250, "u0", "u99", 3)


def test_the_earliest_of_like_findings_is_shown_and_each_job_counts_once():
    merged = MergedFindings()
    merged.add("other", failure("b.1.log", "other"), when=2)
    merged.add("nan", failure("a.1.log", "late", ["u1"]), when=3)
    merged.add("nan", failure("a.2.log", "early", ["u2"]), when=1)
    merged.add("nan", failure("a.2.log", "again", ["u2", "u3"]), when=4)
    first, second = merged.in_order()
    assert (first.message, first.jobs, first.keys, second.message) == ("early", 2, ["u2", "u1", "u3"], "other")


def test_a_later_finding_is_shown_if_only_it_has_dimensions():
    merged = MergedFindings()
    merged.add("nan", failure("a.1.log", "early"), when=1)
    assert merged.add("nan", failure("a.2.log", "late", dim=13), when=2).message == "late"
