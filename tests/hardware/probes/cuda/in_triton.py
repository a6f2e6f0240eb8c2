"""Multiplies matrices in Triton, through tensor maps that the host makes and that a kernel makes."""

# Triton has no type stubs.
# mypy: disable-error-code="misc, name-defined"

import contextlib
import importlib
from typing import Any

from probes import framework, skip
from probes.cuda.driver import Driver
from probes.cuda.profiler import compare, report

triton, numpy = framework("triton"), framework("numpy")
tl = framework("triton.language")
descriptors = framework("triton.tools.tensor_descriptor")

SIDE, TILE = 256, 64
MAJOR = 75


class Array:
    """Device memory. Triton takes anything that has `data_ptr` and `dtype` for a pointer."""

    def __init__(self, cuda: Driver, values: Any) -> None:
        self.cuda, self.dtype, self.size = cuda, values.dtype, values.nbytes
        self.address = cuda.get("cuMemAlloc_v2", self.size)
        cuda.call("cuMemcpyHtoD_v2", self.address, values.tobytes(), self.size)

    def data_ptr(self) -> int:
        return self.address

    def get(self) -> Any:
        return numpy.frombuffer(self.cuda.read(self.address, self.size), self.dtype)


@triton.jit
def multiply(
    out: tl.tensor, left: tl.tensor, right: tl.tensor, side: int, tile: tl.constexpr
) -> None:
    row, column = tl.program_id(0) * tile, tl.program_id(1) * tile
    total = tl.zeros((tile, tile), tl.float32)
    for inner in range(0, side, tile):
        total = tl.dot(left.load([row, inner]), right.load([inner, column]), total)
    out.store([row, column], total.to(tl.float16))


@triton.jit
def map_and_multiply(
    out: tl.tensor, left: tl.tensor, right: tl.tensor, side: int, tile: tl.constexpr
) -> None:
    multiply(
        tl.make_tensor_descriptor(out, [side, side], [side, 1], [tile, tile]),
        tl.make_tensor_descriptor(left, [side, side], [side, 1], [tile, tile]),
        tl.make_tensor_descriptor(right, [side, side], [side, 1], [tile, tile]),
        side,
        tile,
    )


def products(cuda: Driver) -> tuple[list[Any], list[str]]:
    """Both products, once checked, and their kernels' PTX. Small integers make the sums exact."""
    left, right = numpy.random.default_rng(0).integers(-1, 2, (2, SIDE, SIDE)).astype("float16")
    first, second = (Array(cuda, numpy.zeros_like(left)) for _ in range(2))
    factors, grid = [Array(cuda, left), Array(cuda, right)], (SIDE // TILE, SIDE // TILE)
    layout = [SIDE, SIDE], [SIDE, 1], [TILE, TILE]
    maps = [descriptors.TensorDescriptor(it, *layout) for it in (first, *factors)]
    triton.set_allocator(lambda size, alignment, stream: Array(cuda, numpy.zeros(size, "int8")))
    kernels = (
        multiply[grid](*maps, SIDE, TILE),
        map_and_multiply[grid](second, *factors, SIDE, TILE),
    )
    results = compare([first.get(), second.get()], [(left @ right).ravel()] * 2, 0)
    return results, [it.asm["ptx"] for it in kernels]


def checked() -> list[Any]:
    cuda = Driver()
    if cuda.get("cuDeviceGetAttribute", MAJOR, cuda.device) < 9:
        skip("tensor maps need compute capability 9.0")
    results, codes = products(cuda)
    if not all("cp.async.bulk.tensor" in code for code in codes):
        raise SystemExit("Triton did not use tensor maps")
    return results


if __name__ == "__main__":
    # An older Triton needs PyTorch, which brings its own CUPTI.
    with contextlib.suppress(ImportError):
        importlib.import_module("torch")
    report(checked)
