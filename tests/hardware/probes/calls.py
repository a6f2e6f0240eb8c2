"""Calls into a vendor's library, whose functions return 0 or an error's number."""

import ctypes
import sys
from abc import ABC, abstractmethod
from ctypes import byref, c_uint64, c_void_p


class DriverError(Exception):
    """A call that failed. Its text names the call and the error."""


class Calls(ABC):
    library: ctypes.CDLL

    @abstractmethod
    def error_name(self, status: int) -> str: ...

    def status(self, name: str, *arguments: object) -> int:
        """Makes a call. An integer goes as 64 bits, which on x86-64 serves any narrower type."""
        widened = [c_uint64(it) if isinstance(it, int) else it for it in arguments]
        return int(self.library[name](*widened))

    def call(self, name: str, *arguments: object) -> None:
        if status := self.status(name, *arguments):
            raise DriverError(f"{name}: {self.error_name(status)}")

    def get(self, name: str, *arguments: object) -> int:
        """Makes a call whose first parameter receives a number, an address or a handle."""
        result = c_uint64()
        self.call(name, byref(result), *arguments)
        return result.value

    def reserve(self, name: str, start: int, size: int) -> int | None:
        """The address of a new reservation. If that is not `start`, stderr says so."""
        try:
            address = self.get(name, size, 0, start, 0)
        except DriverError as error:
            print(f"asked for {start:#x}: {error}", file=sys.stderr)
            return None
        if address != start:
            print(f"asked for {start:#x}, and got {address:#x}", file=sys.stderr)
        return address


def pointers_to(cells: list[c_uint64]) -> ctypes.Array[c_void_p]:
    """A launch's list of arguments. The cells must outlive it."""
    return (c_void_p * len(cells))(*map(ctypes.addressof, cells))
