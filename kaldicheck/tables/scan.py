"""Checks one table from end to end. Safe to call from a thread; a fault is a finding, never an exception."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from typing import IO

import numpy as np

from kaldicheck import codes
from kaldicheck.files.limits import TooLarge
from kaldicheck.files.reading import GZIP_MAGIC, unzipped
from kaldicheck.findings import Finding, Report, TableSummary
from kaldicheck.kaldi.specifier import Rspecifier, Rxfilename, parse_rspecifier
from kaldicheck.tables import compare
from kaldicheck.tables.archive import walk_archive
from kaldicheck.tables.confirm import confirmed
from kaldicheck.tables.faults import TableFaults
from kaldicheck.tables.formats.records import Flaw
from kaldicheck.tables.inputs import NotRegular, failure_flaw, plain_output, resolve
from kaldicheck.tables.names import table_input
from kaldicheck.tables.options import CommandOutput, ScanOptions
from kaldicheck.tables.record_index import DAMAGED, Column, Place, RecordIndex
from kaldicheck.tables.scan_state import ScanState
from kaldicheck.tables.script import walk_script
from kaldicheck.tables.source import CHUNK, FileSource, PastLimit, Source, Stop, StreamSource

__all__ = ["ScanOptions", "ScanResult", "scan_stream", "scan_table"]


@dataclass
class ScanResult:
    summary: TableSummary  # `records` leaves out those that cannot be read
    path: str  # or what stands for it, such as "standard input"
    stopped: str | None  # why the table was not read to its end, if it was not
    opened: bool
    is_past_limit: bool  # that is why it was stopped
    unchecked: int  # scp entries that were counted but not opened
    not_for_kaldi: int  # valid records that only Python toolkits read
    command_findings: list[Finding]
    index: RecordIndex = field(repr=False)
    faults: TableFaults = field(repr=False)
    confirmed: Callable[[Iterable[int]], Iterator[int]] = field(repr=False)  # see `confirm.confirmed`

    @property
    def complete(self) -> bool:
        return self.stopped is None

    @property
    def was_read(self) -> bool:
        """Whether it was read to its end, or as far as a fault."""
        return self.opened and not (self.is_past_limit and Report(self.findings).verdict != "failed")

    @property
    def gaps(self) -> list[Finding]:
        """That it was not read to its end. A table that was not opened has a finding that says why."""
        if not (self.opened and self.stopped):
            return []
        message = f"{self.path} was not read to its end: {self.stopped}"
        return [Finding(codes.UNCHECKED, "note", message, path=self.path)]

    @property
    def findings(self) -> list[Finding]:
        """The most severe first. A command that failed comes before what it did to the table."""
        keys = len(self.index) if self.complete else None
        return Report([*self.command_findings, *self.faults.findings(keys)]).findings

    @property
    def bad_keys(self) -> list[str]:
        """Every key that an error names."""
        return self.faults.bad_keys()

    def keys(self) -> Iterator[str]:
        """In the table's order, with those whose record is damaged or unchecked."""
        return map(os.fsdecode, self.index.keys())

    def lengths(self) -> Iterator[tuple[str, int]]:
        """Each key with its rows, elements or samples, where that is known."""
        return (
            (key, int(length)) for key, length in zip(self.keys(), self.length_column(), strict=True) if length >= 0
        )

    def length_column(self) -> Column:
        return compare.lengths(self.index, self.summary.object)


def scan_table(specifier: str, options: ScanOptions | None = None) -> ScanResult:
    """Check an rspecifier, or a bare name: an scp if it ends in .scp or .scp.gz, else an archive."""
    options = options or ScanOptions()
    parsed = parse_rspecifier(specifier)
    table = parsed or Rspecifier("scp" if specifier.endswith((".scp", ".scp.gz")) else "ark", frozenset(), specifier)
    name = table_input(table.filename, options.cwd)
    scan = _Scan(specifier, table, "standard input" if name.kind == "stdin" else name.path or table.filename, options)
    with ExitStack() as cleanup:
        source = scan.open(name, cleanup, unzip=not parsed and specifier.endswith(".gz"))
        if source:
            scan.walk(source, name.offset or 0)
    return scan.result()


def scan_stream(read_some: Callable[[int], bytes], options: ScanOptions) -> ScanResult:
    """Check an archive that arrives on standard input, through the caller's hands. `read_some` may raise Stop."""
    scan = _Scan("ark:-", Rspecifier("ark", frozenset(), "-"), "standard input", options)
    scan.walk(StreamSource(read_some, scan.state.pulse), 0)
    return scan.result()


class _Scan:
    def __init__(self, specifier: str, table: Rspecifier, path: str, options: ScanOptions) -> None:
        self._specifier, self._table, self._options = specifier, table, options
        self._place = Place(None, path)
        self._scp = path if table.kind == "scp" else None
        self._stopped: str | None = "it was not opened"
        self._opened = self._is_past_limit = False
        self._command: CommandOutput | None = None
        self.state = ScanState(options, self._scp)

    def open(self, name: Rxfilename, cleanup: ExitStack, unzip: bool) -> Source | None:
        """None, with a finding, if it cannot or may not be opened."""
        try:
            opened = self._open(name, cleanup)
        except OSError as error:
            opened = failure_flaw(error)
        if isinstance(opened, Flaw):
            self.state.faults.add(opened, self._place, "check the name and the working directory")
            return None
        if isinstance(opened, FileSource):
            if not (unzip and opened.read(0, 2) == GZIP_MAGIC):
                return opened
            file = cleanup.enter_context(open(opened.fd, "rb", closefd=False))  # noqa: SIM115
            return StreamSource(unzipped(file, self._place.path), self.state.pulse)
        return StreamSource(getattr(opened, "read1", opened.read), self.state.pulse)

    def _open(self, name: Rxfilename, cleanup: ExitStack) -> FileSource | IO[bytes] | Flaw:
        options = self._options
        streams = options.read_streams or options.run_commands
        if name.kind == "invalid":
            return Flaw(codes.MALFORMED_LINE, name.problem or "")
        if name.command is not None:
            if not (options.supervise or options.run_commands):
                return Flaw(codes.UNCHECKED, "is a command, which was not run", "note", "specifier")
            running = options.supervise(name.command) if options.supervise else plain_output(name.command, options.cwd)
            self._command = cleanup.enter_context(running)
            return self._command.stream
        if name.path is not None:
            try:
                return cleanup.enter_context(closing(self.state.open_file(name.path)))
            except NotRegular:
                if streams:
                    return cleanup.enter_context(open(resolve(name.path, options.cwd), "rb", buffering=0))
        elif options.read_streams:
            return cleanup.enter_context(open(0, "rb", buffering=0, closefd=False))
        return Flaw(codes.UNCHECKED, "is not a regular file, so it was not read", "note", "specifier")

    def walk(self, source: Source, offset: int) -> None:
        state, path = self.state, self._place.path
        self._opened, self._stopped = True, None
        bytes(8 * CHUNK)  # once glibc has freed a block this large, it reuses smaller ones instead of mapping each
        try:
            with np.errstate(all="ignore"):  # NaN and overflow are what we look for
                (walk_script if self._scp is not None else walk_archive)(source, path, offset, state)
        except Stop as stop:
            self._stopped, self._is_past_limit = str(stop), isinstance(stop, PastLimit)
        except TooLarge as refusal:
            self._stopped, self._is_past_limit = refusal.reason, True
        except OSError as error:
            self._note_read_error(error)
        if isinstance(source, FileSource):
            state.note_shrinking(source, path)
        elif isinstance(source, StreamSource) and source.error:
            self._note_read_error(source.error)

    def _note_read_error(self, error: Exception) -> None:
        if isinstance(error, OSError) and error.errno:
            flaw, self._stopped = failure_flaw(error), "reading failed"
        elif isinstance(error, EOFError):
            flaw = Flaw(codes.TABLE_TRUNCATED, "is a gzip file that is cut short")
        else:
            flaw = Flaw(codes.TABLE_CORRUPT, f"is a damaged gzip file: {error}")
        self.state.faults.add(flaw, self._place)

    def result(self) -> ScanResult:
        state, index = self.state, self.state.index
        kind = state.reading.known[0] if state.reading.known else None
        if kind == "text":
            for flaw, place in state.odd_lines.flaws():
                state.flag(flaw, place)
        not_for_kaldi = compare.check_kaldi_reads(state)
        compare.check_duplicates(state)
        if "s" in self._table.options:
            compare.check_sorted(state)
        dim = compare.check_dimensions(state, kind, self._place)
        compare.check_frames(state, kind, self._place)
        failures = self._command.findings if self._command else []
        if not (len(index) or self._stopped or Report(failures + state.faults.findings()).verdict == "failed"):
            advice = "look at the log of the job that wrote it"
            state.faults.add(Flaw(codes.EMPTY_TABLE, "holds no records"), self._place, advice)
        rows = index.column("rows")
        frames = int(rows.sum(where=rows > 0)) if kind in ("matrix", "htk", "int_vector") else None
        summary = TableSummary(self._specifier, kind, int(np.count_nonzero(rows != DAMAGED)), dim, frames)
        return ScanResult(
            summary,
            self._place.path,
            self._stopped,
            self._opened,
            self._is_past_limit,
            state.unchecked,
            not_for_kaldi,
            failures,
            index,
            state.faults,
            partial(confirmed, state),
        )
