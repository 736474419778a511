"""Finds and opens the files that the operands stand for."""

from __future__ import annotations

import ctypes
import functools
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from polyopt.apps.grep.pieces import Batches, Cutter, Input


class Selection(NamedTuple):
    operands: Sequence[bytes] = ()
    directories: Literal["read", "skip", "recurse"] = "read"
    devices: Literal["read", "skip"] | None = None  # by default, only operands are read
    follow_links: bool = False
    globs: Sequence[tuple[bytes, bool]] = ()  # with whether each includes; the last match decides
    excluded_directories: Sequence[bytes] = ()
    label: bytes = b"(standard input)"
    with_names: bool | None = None


class StandardInput(Input):
    pass


class Notice(Input):
    """Stands in the order of the inputs for a warning, which is no error."""


class _Found(NamedTuple):
    path: bytes
    regular: bool
    nested: bool
    problem: OSError | str | None = None


def batches(selection: Selection, cutter: Cutter, output: os.stat_result | None) -> Batches:
    """The pieces of all files, in order. Searching the file `output` would never end."""
    for path, regular, nested, problem in _walk(selection):
        named = selection.with_names
        if named is None:
            named = nested or len(selection.operands) > 1
        shared = path == b"-" and not nested
        input = StandardInput(selection.label, named) if shared else Input(path, named, nested)
        if isinstance(problem, str):
            input, problem = Notice(path), OSError(problem)
        if problem is None:
            if not regular:  # even opening it may block
                yield from cutter.flush()
            try:
                fd = 0 if shared else os.open(path, os.O_RDONLY | os.O_NOCTTY)
                status = os.fstat(fd)
            except OSError as error:
                problem = error
            else:
                try:
                    if output and os.path.samestat(status, output):
                        problem = OSError("input file is also the output")
                    else:
                        yield from cutter.descriptor(input, fd, status, shared)
                finally:
                    if not shared:
                        os.close(fd)
        if problem:
            input.opened, input.error = False, problem
            cutter.end(input)
    yield from cutter.flush()


def _walk(selection: Selection) -> Iterator[_Found]:
    recurse = selection.directories == "recurse"
    if recurse and not selection.operands:
        yield from _descend(selection, b"")
        return
    for path in selection.operands or [b"-"]:
        if path == b"-":
            yield _Found(path, False, False)
            continue
        try:
            mode = os.stat(path).st_mode
        except OSError as error:
            yield _Found(path, False, False, error)
            continue
        parts = path.split(b"/")
        suffixes = [path, *(b"/".join(parts[at:]) for at in range(1, len(parts)) if parts[at])]
        if not stat.S_ISDIR(mode):
            wanted = stat.S_ISREG(mode) or selection.devices != "skip"
            if wanted and _included(selection.globs, suffixes):
                yield _Found(path, stat.S_ISREG(mode), False)
        elif selection.directories != "skip" and not _excluded_directory(selection, suffixes):
            yield from _descend(selection, path) if recurse else [_Found(path, False, False)]


def _descend(selection: Selection, root: bytes) -> Iterator[_Found]:
    """Depth first, in the order of the directories. Trees can be too deep for recursion."""
    devices = selection.devices == "read" or (selection.follow_links and not selection.devices)
    stack: list[tuple[bytes, Iterator[os.DirEntry[bytes]], tuple[int, int]]] = []

    def enter(path: bytes) -> Iterator[_Found]:
        try:
            status = os.stat(path or b".")
            if any(each[2] == (status.st_dev, status.st_ino) for each in stack):
                yield _Found(path, False, True, "warning: recursive directory loop")
                return
            entries = iter(list(os.scandir(path or b".")))
        except OSError as error:
            yield _Found(path or b".", False, True, error)
        else:
            prefix = path and path.rstrip(b"/") + b"/"
            stack.append((prefix, entries, (status.st_dev, status.st_ino)))

    yield from enter(root)
    while stack:
        prefix, entries, _ = stack[-1]
        for entry in entries:
            path = prefix + entry.name
            try:
                if entry.is_symlink():
                    if not selection.follow_links:
                        continue
                    entry.stat()
                directory, regular = entry.is_dir(), entry.is_file()
            except OSError as error:
                if _included(selection.globs, [entry.name]):
                    yield _Found(path, False, True, error)
                continue
            if not directory:
                if (regular or devices) and _included(selection.globs, [entry.name]):
                    yield _Found(path, regular, True)
            elif not _excluded_directory(selection, [entry.name]):
                yield from enter(path)
                break
        else:
            stack.pop()


def _included(globs: Sequence[tuple[bytes, bool]], names: Sequence[bytes]) -> bool:
    for glob, includes in reversed(globs):
        if _matches(glob, names):
            return includes
    return not (globs and globs[0][1])


def _excluded_directory(selection: Selection, names: Sequence[bytes]) -> bool:
    return any(_matches(glob, names) for glob in selection.excluded_directories)


def _matches(glob: bytes, names: Sequence[bytes]) -> bool:
    return any(_fnmatch()(glob, name, 0) == 0 for name in names)


@functools.cache
def _fnmatch() -> Callable[[bytes, bytes, int], int]:
    """The C library's, as Python's knows no backslash, `[^a]` or `[[:digit:]]`."""
    return ctypes.CDLL(None).fnmatch
