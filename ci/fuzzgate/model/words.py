"""Small phrases that every output shares."""

import os


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def legible_name(name: str) -> str:
    """With a replacement character for what is not UTF-8. Campaigns store names so."""
    return os.fsencode(name).decode(errors="replace")


def as_unicode(name: str) -> str:
    """A file's name need not be UTF-8, but JSON must be."""
    return name.encode(errors="backslashreplace").decode()
