"""Whether an Ogg stream is whole. It declares no length, so libsndfile takes a cut one for a shorter one."""

from kaldicheck.tables.formats.audio.file import AudioFile, BadAudio

_PAGE_START = b"OggS\0"
_HEADER = 27
_LONGEST_PAGE = _HEADER + 255 + 255 * 255
_END_OF_STREAM = 4


def is_closed(file: AudioFile) -> bool:
    """Whether the last page is marked as the last. Raises BadAudio if the file ends inside a page."""
    size = min(file.size, 2 * _LONGEST_PAGE)
    tail = file.read(file.size - size, size)
    start = tail.rfind(_PAGE_START)
    if start < 0:
        raise BadAudio("has no Ogg page at its end", cut=True)
    page = tail[start:]
    if len(page) >= _HEADER:
        lengths = page[_HEADER : _HEADER + page[26]]
        spare = len(page) - _HEADER - page[26] - sum(lengths)
        if spare >= 0 and page[5] & _END_OF_STREAM:
            return True
        if spare == 0:
            return False
    raise BadAudio("ends inside an Ogg page", cut=True)
