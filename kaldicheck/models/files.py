"""Opens the files that checkers read: regular files only, so that nothing can block."""

import contextlib
import errno
import gzip
import os
import stat
from typing import BinaryIO

from kaldicheck import codes
from kaldicheck.findings import Finding
from kaldicheck.models.context import Context
from kaldicheck.models.record import Checked, Sample
from kaldicheck.tables.gzipped import GZIP_ERRORS, GZIP_MAGIC

_HEAD_BYTES = 4096


def open_file(path: str, context: Context) -> BinaryIO:
    """Raises OSError, which `unreadable` puts into words."""
    mode = os.stat(context.resolve(path)).st_mode
    if not stat.S_ISREG(mode):
        raise OSError(errno.EINVAL, "it is a directory" if stat.S_ISDIR(mode) else "it is not a regular file")
    return open(context.resolve(path), "rb")


def unreadable(path: str, error: OSError, context: Context, advice: str | None = None) -> Finding:
    """`advice` is for a file that is not there."""
    if error.errno not in (errno.ENOENT, errno.ENOTDIR):
        code = codes.PERMISSION_DENIED if isinstance(error, PermissionError) else codes.READ_FAILED
        return Finding(code, "error", f"{path} cannot be read: {error.strerror or error}", path=path)
    try:
        problem = f"is a link to {os.readlink(context.resolve(path))}, which does not exist"
    except OSError:
        problem = "does not exist"
    return Finding(codes.FILE_MISSING, "error", f"{path} {problem}", advice, path=path)


def list_names(directory: Checked, context: Context) -> frozenset[str]:
    """Empty, with a finding, if the directory cannot be listed."""
    try:
        return frozenset(os.listdir(context.resolve(directory.path)))
    except OSError as error:
        directory.findings.append(unreadable(directory.path, error, context))
        return frozenset()


def read_ends(path: str, size: int, context: Context) -> tuple[bytes, bytes]:
    """The first and the last bytes. Raises OSError."""
    with open_file(path, context) as file:
        head = file.read(size)
        file.seek(max(0, file.seek(0, os.SEEK_END) - size))
        return head, file.read(size)


def read_unzipped(path: str, size: int, context: Context) -> bytes:
    """The first bytes, unzipped if need be; fewer at damage. Raises OSError."""
    with open_file(path, context) as file:
        head = file.read(size)
        if not head.startswith(GZIP_MAGIC):
            return head
        file.seek(0)
        head, unzipped = b"", gzip.GzipFile(fileobj=file)
        with contextlib.suppress(*GZIP_ERRORS):
            while data := unzipped.read1(size - len(head)):
                head += data
        return head


def take_sample(path: str, context: Context) -> Sample:
    """Raises OSError."""
    if os.path.isdir(context.resolve(path)):
        return Sample(path, frozenset(os.listdir(context.resolve(path))), is_directory=True)
    gzipped = read_ends(path, len(GZIP_MAGIC), context)[0] == GZIP_MAGIC
    return Sample(path, head=read_unzipped(path, _HEAD_BYTES, context), gzipped=gzipped)
