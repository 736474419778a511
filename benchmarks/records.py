"""The records of a file that must have no bad ones."""

from polyopt import InputError
from polyopt.apps.io.sequences import read_rows


def records(path):
    """Each header and its sequence."""
    for rows in read_rows(str(path)):
        if isinstance(rows, InputError):
            raise rows
        yield from ((header.strip(), sequence) for header, sequence, *_ in rows)
