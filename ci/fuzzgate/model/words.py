"""Small phrases that every output shares."""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def as_unicode(name: str) -> str:
    """A file's name need not be UTF-8, but JSON must be."""
    return name.encode(errors="backslashreplace").decode()
