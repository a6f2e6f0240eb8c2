"""Describes device 0 and its driver."""

import ctypes
import json
import sys

from probes.calls import DriverError
from probes.cuda.driver import Driver

CAPABILITY = (75, 76)


def main() -> None:
    try:
        cuda = Driver()
    except (OSError, DriverError) as error:
        sys.exit(str(error))
    name = ctypes.create_string_buffer(256)
    cuda.call("cuDeviceGetName", name, len(name), cuda.device)
    major, minor = (cuda.get("cuDeviceGetAttribute", it, cuda.device) for it in CAPABILITY)
    version = cuda.get("cuDriverGetVersion")
    api = f"{version // 1000}.{version % 1000 // 10}"
    count = cuda.get("cuDeviceGetCount")
    print(json.dumps(f"{name.value.decode()} (sm_{major}{minor}, API {api}, 1 of {count})"))


if __name__ == "__main__":
    main()
