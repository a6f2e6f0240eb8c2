"""HIP through ctypes. Numbers and layouts are those of hip_runtime_api.h and hiprtc.h."""

import contextlib
import ctypes
import re
from ctypes import byref, c_char_p, c_uint64
from pathlib import Path

from probes import elf, skip
from probes.calls import Calls, DriverError, pointers_to

SONAMES = (7, 6, 5)
#: The first version whose virtual memory calls krec uses, as hipRuntimeGetVersion counts.
FIRST_WITH_ARENA = 6_03_00000


def _load() -> ctypes.CDLL:
    for folder in ("", "/opt/rocm/lib/"):
        for soname in SONAMES:
            with contextlib.suppress(OSError):
                return ctypes.CDLL(f"{folder}libamdhip64.so.{soname}")
    raise OSError("libamdhip64.so.5, .6 and .7 cannot be loaded; is ROCm on LD_LIBRARY_PATH?")


class Runtime(Calls):
    """The runtime that the loader finds, initialised, with device 0 current."""

    def __init__(self) -> None:
        self.library = _load()
        self.path = elf.path_of(self.library)
        self.call("hipInit", 0)
        self.call("hipSetDevice", 0)
        self.version = self.get("hipRuntimeGetVersion")

    def error_name(self, status: int) -> str:
        name = self.library["hipGetErrorName"]
        name.restype = c_char_p
        return str(name(status).decode())

    def target(self) -> str:
        """As gfx90a:sramecc+:xnack-. Its place among the properties changes between versions."""
        properties = ctypes.create_string_buffer(8192)
        self.call("hipGetDeviceProperties", properties, 0)
        # The device's name, which comes first, may mention the processor too.
        found = re.search(rb"gfx[\w:+-]+", properties.raw[256:])
        if not found:
            raise DriverError("hipGetDeviceProperties names no gfx target")
        return found[0].decode()

    def launch(self, function: int, grid: int, block: int, *values: int) -> None:
        """Launches a kernel whose arguments are all integers or pointers."""
        cells = [c_uint64(value) for value in values]
        shape = grid, 1, 1, block, 1, 1
        self.call("hipModuleLaunchKernel", function, *shape, 0, None, pointers_to(cells), None)

    def read_words(self, address: int, count: int) -> list[int]:
        words = (c_uint64 * count)()
        self.call("hipMemcpyDtoH", words, address, ctypes.sizeof(words))
        return list(words)

    def require_arena(self) -> None:
        if self.version < FIRST_WITH_ARENA:
            skip("krec has no arena on a runtime older than 6.3")

    def granularity(self) -> int:
        size, pinned_on_device_0 = c_uint64(), (ctypes.c_int * 8)(1, 0, 1, 0)
        self.call("hipMemGetAllocationGranularity", byref(size), pinned_on_device_0, 0)
        return size.value


class Compiler(Calls):
    """hipRTC, which compiles for the device at hand however new it is."""

    def __init__(self, hip: Runtime) -> None:
        self.target = hip.target()
        # Until 5.3 it is a part of the runtime.
        own = sorted(hip.path.parent.glob("libhiprtc.so*"))
        self.library = ctypes.CDLL(str(own[0])) if own else hip.library
        if not hasattr(self.library, "hiprtcCreateProgram"):
            skip("hipRTC is not installed beside the runtime")

    def error_name(self, status: int) -> str:
        return f"hipRTC's error {status}"

    def compile(self, source: str, output: Path) -> None:
        program = self.get("hiprtcCreateProgram", source.encode(), b"probe.hip", 0, None, None)
        options = (c_char_p * 1)(f"--gpu-architecture={self.target}".encode())
        if status := self.status("hiprtcCompileProgram", program, 1, options):
            log = self._fetch("ProgramLog", program).decode().strip("\0\n")
            raise DriverError(f"{self.error_name(status)}: {log}")
        output.write_bytes(self._fetch("Code", program))

    def _fetch(self, what: str, program: int) -> bytes:
        size = c_uint64()
        self.call(f"hiprtcGet{what}Size", program, byref(size))
        buffer = ctypes.create_string_buffer(size.value + 1)
        self.call(f"hiprtcGet{what}", program, buffer)
        return buffer.raw[:-1]
