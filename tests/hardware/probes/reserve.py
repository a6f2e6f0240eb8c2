"""Asks for the arena's addresses. With the argument `torch`, PyTorch has used the device first."""

import json
import sys

from probes import torch_with_cuda
from probes.driver import Driver, DriverError

GIB, TIB = 1 << 30, 1 << 40

#: Device 0's arena. The `arena-queries` step fails if krec allocates anywhere else.
ARENA = range(0x3B00_0000_0000, 0x3B00_0000_0000 + TIB)
#: After a miss, these tell whether the address or the size is to blame.
OTHERS = [(ARENA.start, 64 * GIB), (ARENA.stop, TIB), (0x6000_0000_0000, TIB)]


def is_granted(cuda: Driver, start: int, size: int) -> bool:
    try:
        address = cuda.get("cuMemAddressReserve", size, 0, start, 0)
    except DriverError as error:
        print(f"asked for {start:#x}: {error}", file=sys.stderr)
        return False
    if address != start:
        print(f"asked for {start:#x}, and got {address:#x}", file=sys.stderr)
    cuda.call("cuMemAddressFree", address, size)
    return address == start


def main() -> None:
    if sys.argv[1:] == ["torch"]:
        torch_with_cuda().ones(1024, device="cuda").sum().item()
    cuda = Driver()
    granted = is_granted(cuda, ARENA.start, len(ARENA))
    others = [] if granted else [other for other in OTHERS if is_granted(cuda, *other)]
    instead = [f"{size // GIB} GiB at {start:#x}" for start, size in others]
    print(json.dumps({"granted": granted, "instead": instead, "granularity": cuda.granularity()}))


if __name__ == "__main__":
    main()
