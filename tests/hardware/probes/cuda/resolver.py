"""Asks an initialised driver's resolver for every name, and notes answers that are not exports."""

import ctypes
import json
import re

from probes import elf
from probes.cuda.driver import Driver

DEFAULT_STREAM, PER_THREAD_STREAM = 0, 2


def main() -> None:
    cuda = Driver()
    symbols = elf.loaded(cuda.library)[0].symbols(".dynsym")
    exports = [it.name for it in symbols if it.type == elf.FUNCTION and it.name.startswith("cu")]
    addresses = {ctypes.cast(cuda.library[name], ctypes.c_void_p).value for name in exports}
    answers, foreign = 0, set()
    for name in {re.sub(r"(_v\d+)?(_pt(sz|ds))?$", "", name, count=1) for name in exports}:
        for version in (11030, 12000, cuda.get("cuDriverGetVersion")):
            for flags in (DEFAULT_STREAM, PER_THREAD_STREAM):
                found, why = ctypes.c_void_p(), ctypes.c_int()
                arguments = name.encode(), ctypes.byref(found), version, flags, ctypes.byref(why)
                cuda.status("cuGetProcAddress_v2", *arguments)
                if found.value:
                    answers += 1
                    if found.value not in addresses:
                        foreign.add(name)
    print(json.dumps({"answers": answers, "foreign": sorted(foreign)}))


if __name__ == "__main__":
    main()
