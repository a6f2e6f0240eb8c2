"""Makes range queries, an IPC handle and copies on a buffer, in terms that compare across runs.

With the argument `allocated` the buffer is cuMemAlloc's. With `mapped` it is a part of virtual
memory that spans two mappings, as a buffer of the arena may be.
"""

import ctypes
import json
import random
import sys
from collections.abc import Callable
from ctypes import byref, c_uint64
from functools import partial

from probes.calls import DriverError
from probes.cuda.driver import Driver

SIZE = 3000
INSIDE = 100
READ_WRITE = 3

#: Values of CUpointer_attribute.
NUMBERS = {"memory type": 2, "managed": 8, "device": 9, "IPC capable": 10, "range size": 12}
ADDRESSES = {"device pointer": 3, "range start": 11}
CONTEXT, SYNC_MEMOPS, BUFFER_ID = 1, 6, 7


def across_two_mappings(cuda: Driver) -> int:
    granule = cuda.granularity()
    base = cuda.get("cuMemAddressReserve", 2 * granule, 0, 0, 0)
    for address in (base, base + granule):
        memory = cuda.get("cuMemCreate", granule, cuda.device_memory(), 0)
        cuda.call("cuMemMap", address, granule, 0, memory, 0)
        cuda.call("cuMemSetAccess", address, granule, (ctypes.c_int * 3)(1, 0, READ_WRITE), 1)
    return base + granule - 1024


class Buffer:
    """The questions about SIZE bytes at one address, which lie beside another buffer."""

    def __init__(self, cuda: Driver, address: int, neighbour: int) -> None:
        self.cuda, self.address, self.neighbour = cuda, address, neighbour

    def attribute(self, number: int, relative_to: int = 0) -> int:
        return self.cuda.get("cuPointerGetAttribute", number, self.address + INSIDE) - relative_to

    def has_own_id(self) -> bool:
        other = self.cuda.get("cuPointerGetAttribute", BUFFER_ID, self.neighbour)
        return self.attribute(BUFFER_ID) != other

    def address_range(self) -> str:
        size = c_uint64()
        start = self.cuda.get("cuMemGetAddressRange_v2", byref(size), self.address + INSIDE)
        return f"{size.value} bytes from {start - self.address:+}"

    def works(self, call: str, *arguments: object) -> str:
        self.cuda.call(call, *arguments)
        return "works"

    def copy(self, target: int, call: str, *arguments: int) -> str:
        """Fills the buffer from the host, makes a call that copies it, and reads `target` back."""
        data = random.randbytes(SIZE)
        self.cuda.call("cuMemcpyHtoD_v2", self.address, data, SIZE)
        # A copy from pageable memory may return before it lands (cuda.h, "API synchronization").
        self.cuda.call("cuCtxSynchronize")
        self.cuda.call(call, *arguments, SIZE)
        self.cuda.call("cuCtxSynchronize")
        return "works" if self.cuda.read(target, SIZE) == data else "gives wrong bytes"

    def peer_copy(self) -> str:
        """To the last device, which on a machine with one is a second context on the same."""
        cuda = self.cuda
        peer = cuda.get("cuCtxCreate_v2", 0, cuda.get("cuDeviceGetCount") - 1)
        target = cuda.get("cuMemAlloc_v2", SIZE)
        cuda.call("cuCtxSetCurrent", cuda.context)
        return self.copy(target, "cuMemcpyPeer", target, peer, self.address, cuda.context)

    def questions(self) -> dict[str, Callable[[], object]]:
        address, other = self.address, self.neighbour
        handle, true = ctypes.create_string_buffer(64), byref(ctypes.c_uint(1))
        return {
            "range": self.address_range,
            **{name: partial(self.attribute, it) for name, it in NUMBERS.items()},
            **{name: partial(self.attribute, it, address) for name, it in ADDRESSES.items()},
            "has a context": lambda: self.attribute(CONTEXT) == self.cuda.context,
            "has its own id": self.has_own_id,
            "copy": partial(self.copy, other, "cuMemcpyDtoD_v2", other, address),
            "peer copy": self.peer_copy,
            "IPC handle": partial(self.works, "cuIpcGetMemHandle", handle, address),
            "sync memops": partial(self.works, "cuPointerSetAttribute", true, SYNC_MEMOPS, address),
        }


def main() -> None:
    cuda = Driver()
    neighbour = cuda.get("cuMemAlloc_v2", SIZE)
    is_mapped = sys.argv[1] == "mapped"
    address = across_two_mappings(cuda) if is_mapped else cuda.get("cuMemAlloc_v2", SIZE)
    answers = {}
    for name, ask in Buffer(cuda, address, neighbour).questions().items():
        try:
            answers[name] = ask()
        except DriverError as error:
            answers[name] = str(error).partition(": ")[2]
    print(json.dumps({"address": address, "answers": answers}, indent=1))


if __name__ == "__main__":
    main()
