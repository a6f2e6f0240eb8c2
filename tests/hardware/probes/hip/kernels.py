"""Runs kernels from hipRTC, of which the second reads a `static` variable that the first wrote.

With the argument `addresses`, it prints where the variables lie instead.
"""

import json
import sys
from ctypes import byref, c_uint64
from pathlib import Path

from probes import elf
from probes.hip.runtime import Compiler, Runtime

SOURCE = """
__device__ long exported = 5;
static __device__ long hidden;

extern "C" __global__ void save(long value) { hidden = value; }

extern "C" __global__ void number(long *data) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    data[i] = hidden + exported * i;
}

extern "C" __global__ void locate(long **addresses) {
    addresses[0] = &exported;
    addresses[1] = &hidden;
}
"""
#: In the step's folder, so that it is compiled once for the runs of a step.
CODE = Path("kernels.hsaco")
GRID, BLOCK = 3, 64


def main() -> None:
    hip = Runtime()
    if not CODE.exists():
        Compiler(hip).compile(SOURCE, CODE)
    module = hip.get("hipModuleLoadData", image := CODE.read_bytes())
    save, number, locate = (
        hip.get("hipModuleGetFunction", module, name) for name in (b"save", b"number", b"locate")
    )
    data = hip.get("hipMalloc", 8 * GRID * BLOCK)
    if sys.argv[1:] == ["addresses"]:
        hip.launch(locate, 1, 1, data)
        exported, hidden = hip.read_words(data, 2)
        linked = {it.name: it.value for it in elf.Elf(CODE).symbols(".symtab")}
        by_name = hip.get("hipModuleGetGlobal", byref(c_uint64()), module, b"exported")
        moves = [exported - linked["exported"], hidden - linked["_ZL6hidden"]]
        print(json.dumps({"moves": moves, "found by name": by_name == exported}))
    else:
        hip.launch(save, 1, 1, 42)
        hip.launch(number, GRID, BLOCK, data)
        values = hip.read_words(data, GRID * BLOCK)
        if values != [42 + 5 * i for i in range(GRID * BLOCK)]:
            sys.exit("the result is wrong")
        print(f"save 42\nnumber {sum(values)}")
    # The runtime may read the image for as long as the module is loaded.
    hip.call("hipModuleUnload", module)
    del image


if __name__ == "__main__":
    main()
