"""Compiles `kernels.cu` with cuda.core, as a cubin and as PTX, and launches its kernels."""

# mypy: disable-error-code="import-not-found"

from pathlib import Path
from typing import Any

import numpy as np
from cuda.core import (
    Device,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    Program,
    ProgramOptions,
    launch,
)
from cuda.pathfinder import find_nvidia_header_directory
from results import check, integers, normal

COUNT = 512
AXPY = {"f4": "axpy<float>", "f8": "axpy<double>", "f2": "axpy<__half>"}

device = Device()
device.set_current()
stream = device.create_stream()


class Array:
    """Memory from the device's pool, and the pinned memory through which it is copied."""

    def __init__(self, values: Any) -> None:
        self.pinned = LegacyPinnedMemoryResource().allocate(values.nbytes)
        self.host = np.from_dlpack(self.pinned).view(values.dtype)
        self.host[:] = values
        self.buffer = device.allocate(values.nbytes, stream=stream)
        self.buffer.copy_from(self.pinned, stream=stream)

    def get(self) -> Any:
        self.buffer.copy_to(self.pinned, stream=stream)
        stream.sync()
        return self.host.copy()


def compiled(target: str, *names: str) -> Any:
    headers = [find_nvidia_header_directory(it) for it in ("cudart", "cccl")]
    options = ProgramOptions(arch=f"sm_{device.arch}", lineinfo=True, include_path=headers)
    program = Program(Path(__file__).with_name("kernels.cu").read_text(), "c++", options)
    return program.compile(target, name_expressions=names)


def main() -> None:
    shape = LaunchConfig(grid=COUNT // 128, block=128)
    cubin = compiled("cubin", *AXPY.values())
    for dtype, name in AXPY.items():
        x, y = normal(dtype, COUNT), normal(dtype, COUNT)
        arrays = Array(x), Array(y)
        launch(stream, shape, cubin.get_kernel(name), np.float32(2), *(it.buffer for it in arrays))
        check(name, arrays[1].get(), 2 * x + y)

    values = integers("f4", -3, 4, COUNT)
    arrays = Array(np.zeros(1, "f4")), Array(values)
    shape = LaunchConfig(grid=COUNT // 128, block=128, shmem_size=128 * 4)
    launch(stream, shape, compiled("ptx").get_kernel("squares"), *(it.buffer for it in arrays))
    check("squares", arrays[0].get(), (values**2).sum())


main()
