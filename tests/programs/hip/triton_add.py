"""Compiles a Triton kernel for the device, and launches it as Triton does but without torch."""

# Triton has no type stubs.
# mypy: disable-error-code="import-not-found, misc"

import ctypes

import triton
import triton.language as tl
from triton.backends.amd.driver import HIPDriver, HIPLauncher, HIPUtils
from triton.compiler import ASTSource

COUNT = 1000
BLOCK = 256
Line = ctypes.c_int64 * COUNT


@triton.jit
def add_lines(
    total: tl.tensor, left: tl.tensor, right: tl.tensor, count: tl.tensor, block: tl.constexpr
) -> None:
    index = tl.program_id(0) * block + tl.arange(0, block)
    inside = index < count
    sums = tl.load(left + index, mask=inside) + tl.load(right + index, mask=inside)
    tl.store(total + index, sums, mask=inside)


class Driver(HIPDriver):
    """Triton's driver, with fixed answers where it would ask torch."""

    def __init__(self) -> None:
        self.utils = HIPUtils()
        self.launcher_cls = HIPLauncher

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int) -> int:
        return 0


def check(status: int) -> None:
    if status != 0:
        raise SystemExit(f"HIP gave error {status}")


def new_line(hip: ctypes.CDLL, first: int, step: int) -> ctypes.c_void_p:
    data = ctypes.c_void_p()
    values = Line(*(first + step * i for i in range(COUNT)))
    size = ctypes.c_size_t(ctypes.sizeof(Line))
    check(hip.hipMalloc(ctypes.byref(data), size))
    check(hip.hipMemcpyHtoD(data, values, size))
    return data


def main() -> None:
    hip = ctypes.CDLL("libamdhip64.so")
    triton.runtime.driver.set_active(Driver())
    total, left, right = new_line(hip, 0, 0), new_line(hip, 4, 1), new_line(hip, 6, 2)
    signature = dict.fromkeys(["total", "left", "right"], "*i64")
    signature |= {"count": "i32", "block": "constexpr"}
    kernel = triton.compile(ASTSource(add_lines, signature, {"block": BLOCK}))
    kernel[(triton.cdiv(COUNT, BLOCK), 1, 1)](total.value, left.value, right.value, COUNT, BLOCK)
    values = Line()
    check(hip.hipMemcpyDtoH(values, total, ctypes.c_size_t(ctypes.sizeof(Line))))
    if list(values) != [10 + 3 * i for i in range(COUNT)]:
        raise SystemExit("the sums are wrong")
    print("sum", sum(values))


main()
