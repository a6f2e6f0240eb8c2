"""Launches a kernel as NVIDIA's runtime does, from a library made of a version 2 wrapper.

It needs no runtime, so the steps that compare, verify and count also run on the simulated device.
"""

import json

from probes.cuda.driver import Driver
from probes.cuda.wrappers import own_wrappers, run_squares

SHAPES = [(2, 32), (2, 32), (3, 64)]


def main() -> None:
    cuda = Driver()
    [wrapper] = (wrapper for wrapper in own_wrappers() if wrapper.version == 2)
    kernel = cuda.get("cuLibraryGetKernel", cuda.load_library(wrapper.address), b"squares")
    launches = []
    for grid, block in SHAPES:
        total = run_squares(cuda, kernel, grid, block)
        launch = {"kernel": "squares", "grid": [grid, 1, 1], "block": [block, 1, 1], "sum": total}
        launches.append(launch)
    print(json.dumps(launches))


if __name__ == "__main__":
    main()
