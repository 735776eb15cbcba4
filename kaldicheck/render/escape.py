"""Keeps text from keys, paths and logs from acting on whatever shows it."""


def valid_unicode(text: str) -> str:
    """Spell bytes that were not UTF-8 as \\xNN."""
    if text.isascii():
        return text
    try:
        return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    except UnicodeEncodeError:
        return text.encode(errors="backslashreplace").decode()


def printable(text: str) -> str:
    """One line that is safe on a terminal: controls and invisible characters are spelled out."""
    text = valid_unicode(text)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
