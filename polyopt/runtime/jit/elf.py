"""Loads the simple x86-64 object files that we make, as loading LLVM takes longer than most runs.

Whatever this does not know is left to LLVM's linker.
"""

from __future__ import annotations

import ctypes
import mmap
import struct
from collections.abc import Iterable, Mapping

from polyopt.runtime import memory

_HEADER = struct.Struct("<6s10xHH20xQ12xH")
_SECTION = struct.Struct("<IIQ8xQQIIQ8x")
_SYMBOL = struct.Struct("<IBxHQ8x")
_RELOCATION = struct.Struct("<QIIq")

_OURS = b"\x7fELF\2\1", 1, 62  # 64 bits and little-endian, relocatable, x86-64
_PROGBITS, _SYMTAB, _RELA, _NOBITS, _UNWIND = 1, 2, 4, 8, 0x70000001
_WRITE, _ALLOC, _EXECUTE, _TLS = 1, 2, 4, 0x400
_UNDEFINED, _ABSOLUTE, _INDIRECT_FUNCTION = 0, 0xFFF1, 10
_R_64, _R_PC32, _R_PLT32, _R_GOT = 1, 2, 4, (9, 41, 42)

# Each symbol has a slot: its address, and a jump through that, which reaches any distance.
_SLOT = struct.Struct("<Q8s")
_JUMP = b"\xff\x25" + struct.pack("<i", -14)

_process = ctypes.CDLL(None)


class Unsupported(Exception):
    pass


class Library:
    """Gives the addresses of its exports. Its code is unloaded when it is collected."""

    def __init__(self, code: bytes, imports: Mapping[str, int], exports: Iterable[str]) -> None:
        if len(code) < _HEADER.size or _HEADER.unpack_from(code)[:3] != _OURS:
            raise Unsupported
        try:
            self._link(code, imports)
            self._exports = {name: self._defined[name] for name in exports}
        except (struct.error, LookupError, ValueError):
            raise Unsupported from None

    def __getitem__(self, name: str) -> int:
        return self._exports[name]

    def _link(self, code: bytes, imports: Mapping[str, int]) -> None:
        first, count = _HEADER.unpack_from(code)[3:]
        sections = [_Section(code, first + at * _SECTION.size) for at in range(count)]
        (table,) = (each for each in sections if each.kind == _SYMTAB)
        symbols, names = list(_SYMBOL.iter_unpack(table.data)), sections[table.link].data

        loaded = [each for each in sections if each.flags & _ALLOC and each.kind != _UNWIND]
        fixed = _lay_out([x for x in loaded if not x.flags & _WRITE], len(symbols) * _SLOT.size)
        self._image = memory.zeros(_lay_out([x for x in loaded if x.flags & _WRITE], fixed))
        image, base = self._image, memory.address(self._image)
        for each in loaded:
            image[each.place : each.place + len(each.data)] = each.data

        self._defined: dict[str, int] = {}
        addresses: list[int | None] = [None] * len(symbols)
        for at, (start, info, home, value) in enumerate(symbols):
            name = names[start : names.index(0, start)].decode()
            if not at or home == _ABSOLUTE or info & 15 == _INDIRECT_FUNCTION:
                continue
            if home == _UNDEFINED:
                addresses[at] = imports.get(name) or _in_process(name)
            elif sections[home] in loaded:
                addresses[at] = self._defined[name] = base + sections[home].place + value
            _SLOT.pack_into(image, at * _SLOT.size, addresses[at] or 0, _JUMP)

        for each in sections:
            if each.kind == _RELA and sections[each.info] in loaded:
                self._relocate(each.data, sections[each.info].place, addresses)
        protection = mmap.PROT_READ | mmap.PROT_EXEC
        if _process.mprotect(ctypes.c_void_p(base), ctypes.c_size_t(fixed), protection):
            raise Unsupported

    def _relocate(self, relocations: bytes, place: int, addresses: list[int | None]) -> None:
        image, base = self._image, memory.address(self._image)
        for offset, kind, symbol, addend in _RELOCATION.iter_unpack(relocations):
            if (target := addresses[symbol]) is None:
                raise Unsupported
            at, slot = place + offset, base + symbol * _SLOT.size
            if kind == _R_64:
                struct.pack_into("<Q", image, at, target + addend)
                continue
            if kind in _R_GOT:
                target = slot
            elif kind == _R_PLT32 and not base <= target < base + len(image):
                target = slot + 8
            elif kind not in (_R_PC32, _R_PLT32):
                raise Unsupported
            struct.pack_into("<i", image, at, target + addend - base - at)


class _Section:
    place = 0  # in the image

    def __init__(self, code: bytes, at: int) -> None:
        fields: tuple[int, ...] = _SECTION.unpack_from(code, at)
        _, self.kind, self.flags, start, self.size, self.link, self.info, self.alignment = fields
        self.data = b"" if self.kind == _NOBITS else code[start : start + self.size]


def _lay_out(sections: list[_Section], start: int) -> int:
    """Places the sections from `start` on, and gives the start of the next page."""
    for each in sections:
        plain = each.kind in (_PROGBITS, _NOBITS) and each.alignment <= mmap.PAGESIZE
        if not plain or each.flags & _TLS or (each.flags & _WRITE and each.flags & _EXECUTE):
            raise Unsupported
        each.place = start + -start % (each.alignment or 1)
        start = each.place + each.size
    return start + -start % mmap.PAGESIZE


def _in_process(name: str) -> int | None:
    try:
        return ctypes.cast(_process[name], ctypes.c_void_p).value
    except AttributeError:
        return None
