"""The driver API through ctypes. Numbers and layouts are those of cuda.h."""

import ctypes
from ctypes import byref, c_char_p, c_uint64

from probes.calls import Calls, pointers_to

NOT_READY = 600


class Driver(Calls):
    """The driver that the loader finds, initialised, with device 0's primary context current."""

    def __init__(self) -> None:
        self.library = ctypes.CDLL("libcuda.so.1")
        self.call("cuInit", 0)
        self.device = self.get("cuDeviceGet", 0)
        self.context = self.get("cuDevicePrimaryCtxRetain", self.device)
        self.call("cuCtxSetCurrent", self.context)

    def error_name(self, status: int) -> str:
        text = c_char_p()
        self.status("cuGetErrorName", status, byref(text))
        return text.value.decode() if text.value else str(status)

    def launch(self, function: int, grid: int, block: int, stream: int, *values: int) -> None:
        """Launches a kernel whose arguments are all integers or pointers."""
        cells = [c_uint64(value) for value in values]
        pointers = pointers_to(cells)
        self.call("cuLaunchKernel", function, grid, 1, 1, block, 1, 1, 0, stream, pointers, None)

    def read(self, address: int, size: int) -> bytes:
        buffer = ctypes.create_string_buffer(size)
        self.call("cuMemcpyDtoH_v2", buffer, address, size)
        return buffer.raw

    def load_library(self, image: object) -> int:
        return self.get("cuLibraryLoadData", image, None, None, 0, None, None, 0)

    def device_memory(self) -> ctypes.Array[ctypes.c_int]:
        """A CUmemAllocationProp: pinned, without a shareable handle, on this device."""
        return (ctypes.c_int * 8)(1, 0, 1, self.device)

    def granularity(self) -> int:
        """The least that virtual memory can be mapped in."""
        size = c_uint64()
        self.call("cuMemGetAllocationGranularity", byref(size), self.device_memory(), 0)
        return size.value
