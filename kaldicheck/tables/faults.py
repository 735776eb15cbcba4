"""Turns the flaws of single records into findings: one for each kind of fault, with a count."""

import os
from dataclasses import replace

from kaldicheck import codes
from kaldicheck.codes import Code
from kaldicheck.findings import MAX_LISTED_KEYS, Finding, MergedFindings
from kaldicheck.kaldi.audio import CONVERT_IN_WAV_SCP
from kaldicheck.tables.formats.records import NONE, Flaw
from kaldicheck.tables.record_index import Place

_MAX_FILES_TOLD_APART = 10
_FILE_FAULTS = (
    codes.FILE_MISSING,
    codes.PERMISSION_DENIED,
    codes.READ_FAILED,
    codes.TABLE_TRUNCATED,
    codes.TABLE_CORRUPT,
    codes.STALE_OFFSET,
)
_ADVICE = {  # by code and topic
    (
        codes.FILE_MISSING,
        "",
    ): "relative paths in an scp count from the working directory; check that, or write the file again",
    (codes.TABLE_TRUNCATED, ""): "see why the job that wrote it stopped (full disk, killed) and run it again",
    (
        codes.TABLE_CORRUPT,
        "",
    ): "write the table again; see that only one job writes it, and that no log text can reach it",
    (codes.TABLE_CORRUPT, "odd line"): "write the table again, unless it is meant to hold words",
    (codes.STALE_OFFSET, ""): "the scp and the archive do not belong together; write both again in one step (ark,scp:)",
    (
        codes.STALE_OFFSET,
        "renamed",
    ): "this is harmless if the keys were renamed on purpose; if not, write the scp again",
    (codes.NON_FINITE, ""): "compute these records again from valid input",
    (
        codes.ZERO_FILLED,
        "",
    ): "this is harmless if it is padding; if not, a write was lost, and the records must be made again",
    (
        codes.EMPTY_RECORD,
        "",
    ): "look for very short audio or segments; most programs skip empty records, and some fail on them",
    (codes.KEY_DUPLICATE, ""): "Kaldi cannot look up a repeated key; keep one of equal records, and rename any others",
    (codes.UNSORTED, ""): "sort with LC_ALL=C, or leave out the option s",
    (codes.BAD_AUDIO, ""): CONVERT_IN_WAV_SCP,
    (codes.BAD_AUDIO, "audio"): "copy or make the audio again",
    (codes.TABLE_TRUNCATED, "audio"): "copy or make the audio again",
    (codes.MALFORMED_LINE, "range"): "make the ranges again from the lengths that feat-to-len gives",
    (codes.UNCHECKED, "command"): "--run-commands runs them, if you trust the file",
}


class TableFaults:
    def __init__(self, scp: str | None, offers_bad_keys: bool) -> None:
        self._offers_bad_keys = offers_bad_keys
        self._scp = scp
        self._findings = MergedFindings(MAX_LISTED_KEYS - 1)  # the first case is in the message
        self._files: set[str] = set()
        self._bad_keys = bytearray()
        self._droppable: list[Finding] = []  # those that dropping their keys also repairs

    def add(self, flaw: Flaw, place: Place, advice: str | None = None, *, droppable: bool = False) -> None:
        """With no key, the problem is worded to follow the path."""
        likeness = (flaw.code, flaw.topic, self._file_told_apart(flaw, place))
        if finding := self._findings.get(likeness):
            finding.add_path(place.path)
            self._findings.quote_case(likeness, lambda: self._sentence(flaw, place))
        else:
            advice = advice or _ADVICE.get((flaw.code, flaw.topic))
            finding = Finding(flaw.code, flaw.severity, self._sentence(flaw, place), advice)
            finding.path, finding.offset, finding.line = place.path, _known(place.offset), _known(place.line)
            if flaw.code == codes.UNCHECKED and self._scp and place.path.endswith("|"):
                finding.path = self._scp  # a command names no file
            kept = self._findings.add(likeness, finding)
            # Only an scp tells how many records a cut has cost.
            droppable |= flaw.code == codes.NON_FINITE or (flaw.code == codes.TABLE_TRUNCATED and bool(self._scp))
            if advice and place.key is not None and droppable:
                self._droppable.append(kept)
        self._findings.count_case(likeness, None if place.key is None else os.fsdecode(place.key))
        if place.key is not None and flaw.severity == "error":
            self._bad_keys += place.key + b"\n"

    def forget(self, code: Code, topic: str) -> None:
        """Withdraw a warning that later records have explained."""
        self._findings.discard((code, topic, None))

    def findings(self, keys: int | None = None) -> list[Finding]:
        """Damage to a file comes first, because odd values and sizes often follow from it.

        Dropping the keys at fault is offered only with the number of all `keys`, and if some would remain.
        """
        ordered = sorted(self._findings.in_order(), key=lambda finding: finding.code not in _FILE_FAULTS)
        return [self._with_count(finding, keys) for finding in ordered]

    def bad_keys(self) -> list[str]:
        return list(dict.fromkeys(os.fsdecode(bytes(self._bad_keys)).split("\n")[:-1]))

    def _with_count(self, finding: Finding, keys: int | None) -> Finding:
        count, advice = finding.count or 1, finding.advice
        if keys and count < keys and any(finding is droppable for droppable in self._droppable):
            listing = " (`--bad-keys FILE` lists them)" if self._offers_bad_keys else ""
            advice = f"{advice}, or drop {count:,} of {keys:,} keys{listing}"
        more = f"; and {count - 1:,} more" if count > 1 else ""
        return replace(finding, message=finding.message + more, advice=advice)

    def _file_told_apart(self, flaw: Flaw, place: Place) -> str | None:
        """Each damaged archive gets its own finding, up to a point; files of one record each do not."""
        if flaw.code not in _FILE_FAULTS or flaw.severity != "error" or place.offset == NONE:
            return None
        if len(self._files) < _MAX_FILES_TOLD_APART:
            self._files.add(place.path)
        return place.path if place.path in self._files else None

    def _sentence(self, flaw: Flaw, place: Place) -> str:
        where = [] if place.key is None or place.path == self._scp else [place.path]
        if place.offset != NONE:
            where.append(f"byte {place.offset}")
        parts = [", ".join(where)] if where else []
        if place.line != NONE:
            named = place.key is not None or place.path != self._scp
            parts.append(f"{self._scp}, line {place.line}" if named else f"line {place.line}")
        subject = place.path if place.key is None else os.fsdecode(place.key)
        return f"{subject} {flaw.problem}" + (f" ({'; '.join(parts)})" if parts else "")


def _known(number: int) -> int | None:
    return None if number == NONE else number
