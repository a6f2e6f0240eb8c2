"""Looks up each variable of a cubin by name, in a module and in a library."""

import json
from ctypes import byref, c_uint64

from probes import NVCC, elf
from probes.calls import DriverError
from probes.cuda.driver import Driver

SECTIONS = (".nv.global", ".nv.global.init", ".nv.constant3")


def main() -> None:
    symbols = elf.Elf(NVCC / "probe.cubin").symbols(".symtab")
    symbols = [it for it in symbols if it.type == elf.OBJECT and it.section in SECTIONS]
    cuda = Driver()
    image = (NVCC / "probe.fatbin").read_bytes()
    owners = [
        ("module", "cuModuleGetGlobal_v2", cuda.get("cuModuleLoadData", image)),
        ("library", "cuLibraryGetGlobal", library := cuda.load_library(image)),
        ("library's module", "cuModuleGetGlobal_v2", cuda.get("cuLibraryGetModule", library)),
    ]
    addresses: dict[str, int | str] = {}
    for owner, call, handle in owners:
        for symbol in symbols:
            key = f"{symbol.name} in a {owner}"
            try:
                addresses[key] = cuda.get(call, byref(c_uint64()), handle, symbol.name.encode())
            except DriverError as error:
                addresses[key] = str(error)
    local = sum(symbol.binding == elf.LOCAL for symbol in symbols)
    print(json.dumps({"symbols": len(symbols), "local": local, "addresses": addresses}, indent=1))


if __name__ == "__main__":
    main()
