"""Takes the version 2 wrappers out of a library, and loads their code without them.

The argument is `own` for the suite's linked code, which is also run, or `cublas`.
"""

import ctypes
import json
import struct
import sys
from collections.abc import Callable
from ctypes import byref, c_uint64
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

from probes import NVCC, elf, skip
from probes.calls import DriverError
from probes.cuda.driver import Driver

MAGIC = 0x466243B1
INPUT_FATBINARY = 2
#: Linking a library's code can take seconds, so only its smallest wrappers are tried.
MOST_TRIED = 3


class Wrapper(NamedTuple):
    address: int
    version: int
    fatbin: int
    prelinked: list[int]


def wrappers_in(library: ctypes.CDLL) -> list[Wrapper]:
    """Read from memory, since a library fills the lists of prelinked fatbins as it is loaded."""
    file, base = elf.loaded(library)
    section = file.section(".nvFatBinSegment")
    start = base + section.address
    wrappers = []
    for address in range(start, start + section.size - 16, 8):
        magic, version, fatbin, parts = struct.unpack("<IIQQ", ctypes.string_at(address, 24))
        if magic == MAGIC:
            items = (c_uint64.from_address(at).value for at in count(parts, 8))
            prelinked = list(takewhile(bool, items)) if version == 2 else []
            wrappers.append(Wrapper(address, version, fatbin, prelinked))
    return wrappers


def own_wrappers() -> list[Wrapper]:
    return wrappers_in(ctypes.CDLL(str(NVCC / "liblinked.so")))


def copy_of(fatbin: int) -> bytes:
    header_size, size = struct.unpack("<6xHQ", ctypes.string_at(fatbin, 16))
    return ctypes.string_at(fatbin, header_size + size)


def load_outer(cuda: Driver, wrapper: Wrapper) -> int:
    return cuda.get("cuModuleLoadData", copy_of(wrapper.fatbin))


def load_relinked(cuda: Driver, wrapper: Wrapper) -> int:
    linker, cubin = c_uint64(), c_uint64()
    cuda.call("cuLinkCreate_v2", 0, None, None, byref(linker))
    for part in map(copy_of, wrapper.prelinked):
        cuda.call("cuLinkAddData_v2", linker, INPUT_FATBINARY, part, len(part), b"part", 0, 0, 0)
    cuda.call("cuLinkComplete", linker, byref(cubin), byref(c_uint64()))
    return cuda.get("cuModuleLoadData", cubin)


def run_squares(cuda: Driver, function: int, grid: int, block: int) -> int:
    """Runs the kernel of linked.cu, checks what it wrote, and returns the sum of that."""
    threads = grid * block
    out = cuda.get("cuMemAlloc_v2", 4 * threads)
    cuda.launch(function, grid, block, 0, out)
    values = list(memoryview(cuda.read(out, 4 * threads)).cast("I"))
    if values != [i * i + 7 for i in range(threads)]:
        raise DriverError("the kernel gave wrong results")
    return sum(values)


def cublas_wrappers() -> list[Wrapper]:
    """Of cuBLAS and cuBLASLt in Python's packages, where PyTorch keeps them, or of the system's."""
    packaged = (
        it for folder in sys.path for it in Path(folder).glob("nvidia/*/lib/libcublas.so.*")
    )
    path = next(packaged, Path("libcublas.so.13"))
    paths = [path.with_name(path.name.replace("cublas", "cublasLt")), path]
    try:
        libraries = [ctypes.CDLL(str(path)) for path in paths]
    except OSError as error:
        skip(f"cannot load cuBLAS: {error}")
    return [wrapper for library in libraries for wrapper in wrappers_in(library)]


def main() -> None:
    is_own = sys.argv[1] == "own"
    wrappers = own_wrappers() if is_own else cublas_wrappers()
    linked = [wrapper for wrapper in wrappers if wrapper.version == 2]
    linked.sort(key=lambda wrapper: len(copy_of(wrapper.fatbin)))
    cuda = Driver()

    def attempt(load: Callable[[Driver, Wrapper], int], wrapper: Wrapper) -> str:
        try:
            module = load(cuda, wrapper)
            if is_own:
                run_squares(cuda, cuda.get("cuModuleGetFunction", module, b"squares"), 2, 32)
        except DriverError as error:
            return str(error)
        return "works"

    tried = [
        {"outer": attempt(load_outer, wrapper), "relinked": attempt(load_relinked, wrapper)}
        for wrapper in linked[:MOST_TRIED]
    ]
    print(json.dumps({"wrappers": len(wrappers), "linked": len(linked), "tried": tried}))


if __name__ == "__main__":
    main()
