"""The sections and symbols of a 64-bit little-endian ELF file, and where a loaded one lies."""

import ctypes
import mmap
import struct
from pathlib import Path
from typing import NamedTuple

OBJECT, FUNCTION = 1, 2
LOCAL = 0


class Section(NamedTuple):
    address: int
    offset: int
    size: int
    link: int


class Symbol(NamedTuple):
    name: str
    type: int
    binding: int
    section: str
    value: int


class Elf:
    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            self._data = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        start, count, names = struct.unpack_from("<40xQ12xHH", self._data)
        headers = list(struct.iter_unpack("<I12xQQQI20x", self._data[start : start + 64 * count]))
        self._sections = [Section(*header[1:]) for header in headers]
        self._names = [self._string(names, header[0]) for header in headers]

    def _string(self, table: int, offset: int) -> str:
        start = self._sections[table].offset + offset
        return self._data[start : self._data.find(b"\0", start)].decode()

    def section(self, name: str) -> Section:
        return self._sections[self._names.index(name)]

    def symbols(self, table_name: str) -> list[Symbol]:
        """The symbols in this table that a section defines."""
        table = self.section(table_name)
        entries = self._data[table.offset : table.offset + table.size]
        return [
            Symbol(
                self._string(table.link, name), info & 15, info >> 4, self._names[section], value
            )
            for name, info, section, value in struct.iter_unpack("<IBxHQ8x", entries)
            if 0 < section < len(self._names)
        ]


class _LinkMap(ctypes.Structure):
    _fields_ = (("base", ctypes.c_uint64), ("path", ctypes.c_char_p))


def _link_map(library: ctypes.CDLL) -> _LinkMap:
    link_map, request_link_map = ctypes.POINTER(_LinkMap)(), 2
    handle = ctypes.c_void_p(library._handle)
    ctypes.CDLL(None).dlinfo(handle, request_link_map, ctypes.byref(link_map))
    return link_map.contents


def path_of(library: ctypes.CDLL) -> Path:
    return Path(_link_map(library).path.decode())


def loaded(library: ctypes.CDLL) -> tuple[Elf, int]:
    """A loaded library's file, and what the loader added to its addresses."""
    return Elf(path_of(library)), _link_map(library).base
