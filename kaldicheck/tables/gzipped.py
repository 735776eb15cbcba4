"""How a gzip file starts, and how reading one fails."""

import gzip
import zlib

GZIP_MAGIC = b"\x1f\x8b"
GZIP_ERRORS = (EOFError, zlib.error, gzip.BadGzipFile)
