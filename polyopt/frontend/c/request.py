"""What was asked of the C front end, and the files that the answer depends on."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from polyopt.base.errors import InputError
from polyopt.frontend.source import CPP_SUFFIXES, Defines, Folder

SOURCE_BYTES = 1_000_000  # of the file, and again of its headers together
_MACRO = re.compile(r"[A-Za-z_]\w*(\([\w\s,.]*\))?")


@dataclass(frozen=True)
class Request:
    path: str
    function: str | None
    defines: tuple[tuple[str, str], ...]
    include_dirs: tuple[str, ...]

    @property
    def is_cpp(self) -> bool:
        return self.path.lower().endswith(CPP_SUFFIXES)

    @staticmethod
    def of(
        path: Folder,
        function: str | None,
        defines: Defines | None,
        include_dirs: Folder | Iterable[Folder],
    ) -> Request:
        folders = [include_dirs] if isinstance(include_dirs, str | os.PathLike) else include_dirs
        macros = _macros([defines] if isinstance(defines, str) else defines or ())
        return Request(os.fspath(path), function, macros, (*(os.fspath(f) for f in folders),))


def _macros(defines: Defines) -> tuple[tuple[str, str], ...]:
    if not isinstance(defines, Mapping):
        parts = (each.partition("=") for each in defines)
        defines = {name: value if equals else None for name, equals, value in parts}
    macros = []
    for name, value in defines.items():
        text = "1" if value is None else str(int(value) if isinstance(value, bool) else value)
        if not _MACRO.fullmatch(name) or re.search(r"[\r\n]|\\\s*$", text):
            raise InputError(f"cannot define {name!r} as {text!r}: write NAME or NAME=VALUE")
        macros.append((name, text))
    return tuple(macros)


@dataclass
class Inputs:
    """The digest of each file that was looked for, or None, as a new header can hide another."""

    digests: dict[str, str | None] = field(default_factory=dict)
    failure: str | None = field(default=None, compare=False)

    def read(self, path: str) -> str | None:
        """The text. Bytes that are not UTF-8, as in an old comment, are kept as surrogates."""
        self.digests[path] = None
        try:
            with open(path, "rb") as file:
                data = file.read(SOURCE_BYTES + 1)
        except OSError as error:
            self.failure = error.strerror
            return None
        if len(data) > SOURCE_BYTES:
            raise InputError(f"{path} is larger than the limit of {SOURCE_BYTES:,} bytes")
        if b"\0" in data:
            raise InputError(f"{path} is binary or UTF-16; save it as UTF-8")
        self.digests[path] = hashlib.sha256(data).hexdigest()
        return data.decode("utf-8-sig", "surrogateescape")

    def are_unchanged(self) -> bool:
        now = Inputs()
        for path in self.digests:
            now.read(path)
        return now == self
