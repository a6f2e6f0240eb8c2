"""Fills an allocation on the device, and prints what the host reads through its pointer."""

import json
import os
from ctypes import CDLL, c_void_p

from probes.hip.runtime import Runtime

SIZE, BYTE = 64, 0x5A


def main() -> None:
    hip = Runtime()
    address = hip.get("hipMalloc", SIZE)
    hip.call("hipMemset", address, BYTE, SIZE)
    hip.call("hipDeviceSynchronize")
    # A system call fails where a load would kill the process.
    reader, writer = os.pipe()
    if CDLL(None).write(writer, c_void_p(address), c_void_p(SIZE)) != SIZE:
        seen = "a fault"
    else:
        seen = "the data" if os.read(reader, SIZE) == bytes([BYTE] * SIZE) else "other bytes"
    print(json.dumps({"address": address, "seen": seen}))


if __name__ == "__main__":
    main()
