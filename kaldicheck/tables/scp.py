"""Files of "KEY VALUE" lines, split as Kaldi splits them, and the ways an editor can damage them."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, Literal, NamedTuple

from kaldicheck.files import limits, reading

BOM = b"\xef\xbb\xbf"


class ScpLine(NamedTuple):
    number: int  # from 1
    key: str  # empty on a blank line
    value: str  # empty if there is only a key


@dataclass(frozen=True)
class TextFileForm:
    """A form of a text file that Kaldi misreads."""

    form: Literal["bom", "utf-16", "utf-32", "cr-only", "gzip", "binary"]
    problem: str  # worded to follow the file's name
    remedy: str  # with {} for the file's name, quoted for a shell

    @property
    def readable(self) -> bool:
        """Whether its lines can be checked all the same."""
        return self.form == "bom"


def how_saved(head: bytes) -> TextFileForm | None:
    """What is wrong with a text file that starts with these bytes (a few KiB), if anything. CRLF is not judged."""
    if head.startswith(BOM):
        problem = "starts with a byte-order mark, which Kaldi takes as part of the first key"
        return TextFileForm("bom", problem, r"remove it: sed -i '1s/^\xef\xbb\xbf//' {}")
    if head.startswith(b"\x1f\x8b\x08"):
        return TextFileForm(
            "gzip", "is compressed with gzip, which Kaldi does not undo", "read it through: gunzip -c {} |"
        )
    if encoding := _wide_encoding(head):
        form: Literal["utf-16", "utf-32"] = "utf-16" if "16" in encoding else "utf-32"
        remedy = f"convert it: iconv -f {encoding} -t UTF-8 {{0}} > {{0}}.new && mv {{0}}.new {{0}}"
        return TextFileForm(form, f"is saved as {form.upper()}, which Kaldi cannot read", remedy)
    if b"\0" in head.partition(b"\n")[0]:
        return TextFileForm("binary", "is a binary file, not lines of text", "if it is an archive, read it as ark:{}")
    if b"\n" not in head and b"\r" in head.rstrip():
        problem = "ends its lines with CR alone, so Kaldi reads it as one line"
        return TextFileForm("cr-only", problem, r"convert it: sed -i 's/\r/\n/g' {}")
    return None


def read_lines(file: BinaryIO) -> Iterator[ScpLine]:
    """Every line, blank ones too, without a leading BOM. Raises RunawayText."""
    for number, raw in enumerate(reading.read_lines(file, limits.MAX_SCP_LINE_BYTES), 1):
        key, value = split_line(raw.removeprefix(BOM) if number == 1 else raw)
        yield ScpLine(number, os.fsdecode(key), os.fsdecode(value))


def split_line(raw: bytes) -> tuple[bytes, bytes]:
    """The first word and the rest. Either may be empty."""
    fields = raw.split(None, 1)
    if len(fields) == 2:
        return fields[0], fields[1].rstrip()
    return fields[0] if fields else b"", b""


def _wide_encoding(head: bytes) -> str | None:
    if head.startswith((b"\xff\xfe\0\0", b"\0\0\xfe\xff")):
        return "UTF-32"
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "UTF-16"
    even, odd = head[0:8:2], head[1:8:2]
    if odd == bytes(4) and 0 not in even:
        return "UTF-16LE"
    return "UTF-16BE" if even == bytes(4) and odd and 0 not in odd else None
