"""Reserves slots of the arena as krec does, out of a range that the process holds.

With the argument `torch`, PyTorch has used the device first. With `cost`, it prints how much the
process grows by a slot of 1 GiB.
"""

import ctypes
import json
import mmap
import sys
from ctypes import c_void_p
from pathlib import Path

from probes import ARENA, GIB, torch_with_gpu
from probes.hip.runtime import Runtime

MAP_FIXED_NOREPLACE = 0x10_0000
#: A page, its neighbour, and larger ones that no huge page's boundary lines up with.
SIZES = (4096, 4096, 5 << 20, 64 << 20)

libc = ctypes.CDLL(None)
libc.mmap.restype = c_void_p


def hold_arena() -> bool:
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | MAP_FIXED_NOREPLACE
    held = libc.mmap(c_void_p(ARENA.start), c_void_p(len(ARENA)), 0, flags, -1, c_void_p(0))
    return bool(held == ARENA.start)


def is_granted(hip: Runtime, start: int, size: int) -> bool:
    """The runtime moves a reservation whose address is taken, and reports success."""
    libc.munmap(c_void_p(start), c_void_p(size))
    return hip.reserve("hipMemAddressReserve", start, size) == start


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def main() -> None:
    if sys.argv[1:] == ["torch"]:
        torch_with_gpu().ones(1024, device="cuda").sum().item()
    granted = hold_arena()
    hip = Runtime()
    hip.require_arena()
    if sys.argv[1:] == ["cost"]:
        before = resident_bytes()
        granted = granted and is_granted(hip, ARENA.start, GIB)
        print(json.dumps({"granted": granted, "growth": resident_bytes() - before}))
        return
    start, granularity = ARENA.start, hip.granularity()
    for wanted in SIZES:
        size = -(-wanted // granularity) * granularity
        granted = granted and is_granted(hip, start, size)
        start += size
    print(json.dumps({"granted": granted, "granularity": granularity}))


if __name__ == "__main__":
    main()
