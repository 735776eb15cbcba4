"""Opens the files that checkers read: regular files only, so that nothing can block."""

import errno
import gzip
import os
import stat
import zlib
from typing import BinaryIO

from kaldicheck import codes
from kaldicheck.findings import Finding
from kaldicheck.models.context import Context
from kaldicheck.models.record import Sample

GZIP_MAGIC = b"\x1f\x8b"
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


def take_sample(path: str, context: Context) -> Sample:
    """Raises OSError."""
    if os.path.isdir(context.resolve(path)):
        return Sample(path, frozenset(os.listdir(context.resolve(path))), is_directory=True)
    with open_file(path, context) as file:
        head = file.read(_HEAD_BYTES)
        if not head.startswith(GZIP_MAGIC):
            return Sample(path, head=head)
        file.seek(0)
        try:
            head = gzip.GzipFile(fileobj=file).read1(_HEAD_BYTES)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            head = b""
        return Sample(path, head=head, gzipped=True)
