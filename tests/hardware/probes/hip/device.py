"""Describes device 0 and its runtime. With the argument `facts`, for a program and not a reader."""

import ctypes
import json
import sys

from probes.calls import DriverError
from probes.hip.runtime import Runtime


def main() -> None:
    try:
        hip = Runtime()
    except (OSError, DriverError) as error:
        sys.exit(str(error))
    if sys.argv[1:] == ["facts"]:
        print(json.dumps({"target": hip.target(), "runtime": str(hip.path)}))
        return
    name = ctypes.create_string_buffer(256)
    hip.call("hipDeviceGetName", name, len(name), 0)
    version = f"{hip.version // 10_000_000}.{hip.version // 100_000 % 100}"
    count = hip.get("hipGetDeviceCount")
    print(json.dumps(f"{name.value.decode()} ({hip.target()}, HIP {version}, 1 of {count})"))


if __name__ == "__main__":
    main()
