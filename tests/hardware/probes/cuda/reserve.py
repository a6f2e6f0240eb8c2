"""Asks for the arena's addresses. With the argument `torch`, PyTorch has used the device first."""

import json
import sys

from probes import ARENA, GIB, TIB, torch_with_gpu
from probes.cuda.driver import Driver

#: After a miss, these tell whether the address or the size is to blame.
OTHERS = [(ARENA.start, 64 * GIB), (ARENA.stop, TIB), (0x6000_0000_0000, TIB)]


def is_granted(cuda: Driver, start: int, size: int) -> bool:
    if address := cuda.reserve("cuMemAddressReserve", start, size):
        cuda.call("cuMemAddressFree", address, size)
    return address == start


def main() -> None:
    if sys.argv[1:] == ["torch"]:
        torch_with_gpu().ones(1024, device="cuda").sum().item()
    cuda = Driver()
    granted = is_granted(cuda, ARENA.start, len(ARENA))
    others = [] if granted else [other for other in OTHERS if is_granted(cuda, *other)]
    instead = [f"{size // GIB} GiB at {start:#x}" for start, size in others]
    print(json.dumps({"granted": granted, "instead": instead, "granularity": cuda.granularity()}))


if __name__ == "__main__":
    main()
