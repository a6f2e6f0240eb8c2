"""Triton kernels, in the groups that the arguments name: `add`, `reduce` and `matmul`.

A number runs one reduction with that many warps.
"""

# mypy: disable-error-code="import-not-found, misc"

import ctypes
import sys
from typing import Any

import numpy as np
import triton
import triton.language as tl
from results import check, integers, normal

cuda = ctypes.CDLL("libcuda.so.1")


def call(name: str, *arguments: object) -> None:
    if status := cuda[name](*arguments):
        sys.exit(f"{name} gave error {status}")


class Array:
    """Device memory. Triton takes anything that has `data_ptr` and `dtype` for a pointer."""

    def __init__(self, values: Any) -> None:
        self.host, self.dtype = np.array(values), values.dtype
        self.address, self.size = ctypes.c_uint64(), ctypes.c_size_t(values.nbytes)
        call("cuMemAlloc_v2", ctypes.byref(self.address), self.size)
        call("cuMemcpyHtoD_v2", self.address, self.host.ctypes, self.size)

    def data_ptr(self) -> int:
        return self.address.value

    def get(self) -> Any:
        call("cuMemcpyDtoH_v2", self.host.ctypes, self.address, self.size)
        return self.host


@triton.jit
def add(total: tl.tensor, left: tl.tensor, right: tl.tensor, n: int, block: tl.constexpr) -> None:
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(total + at, tl.load(left + at, at < n) + tl.load(right + at, at < n), at < n)


@triton.jit
def softmax(out: tl.tensor, rows: tl.tensor, n: int, block: tl.constexpr) -> None:
    column = tl.arange(0, block)
    at = tl.program_id(0) * n + column
    row = tl.load(rows + at, column < n, -float("inf")).to(tl.float32)
    powers = tl.exp(row - tl.max(row))
    tl.store(out + at, powers / tl.sum(powers), column < n)


@triton.jit
def summarise(
    total: tl.tensor, peaks: tl.tensor, running: tl.tensor, rows: tl.tensor, n: tl.constexpr
) -> None:
    at = tl.program_id(0) * n + tl.arange(0, n)
    row = tl.load(rows + at)
    tl.atomic_add(total, tl.sum(row))
    tl.store(peaks + tl.program_id(0), tl.argmax(row, 0))
    tl.store(running + at, tl.cumsum(row))


@triton.jit
def matmul(
    out: tl.tensor,
    left: tl.tensor,
    right: tl.tensor,
    m: int,
    n: int,
    k: int,
    kind: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    row = tl.program_id(0) * tile + tl.arange(0, tile)[:, None]
    column = tl.program_id(1) * tile + tl.arange(0, tile)[None, :]
    total = tl.zeros((tile, tile), out.dtype.element_ty)
    for first in range(0, k, tile):
        inner = first + tl.arange(0, tile)
        a = tl.load(left + row * k + inner[None, :], (row < m) & (inner[None, :] < k), 0)
        b = tl.load(right + inner[:, None] * n + column, (inner[:, None] < k) & (column < n), 0)
        if kind == "bf16":
            total += tl.dot(a.to(tl.bfloat16), b.to(tl.bfloat16))
        else:
            total += tl.dot(a, b, input_precision=kind, out_dtype=total.dtype)
    tl.store(out + row * n + column, total, (row < m) & (column < n))


def run_add() -> None:
    left, right, total = normal("f4", 1000), normal("f4", 1000), Array(np.zeros(1000, "f4"))
    add[(4,)](total, Array(left), Array(right), 1000, 256)
    check("add", total.get(), left + right)


def run_rows(warps: int) -> None:
    """Integer sums are the same however the warps share them. Each count has inputs of its own."""
    rows = integers("i4", -999, 999, 6, 256) + warps
    total, peaks, running = (Array(np.zeros(shape, "i4")) for shape in (1, 6, rows.shape))
    summarise[(6,)](total, peaks, running, Array(rows), 256, num_warps=warps)
    check("sum", total.get(), rows.sum())
    check("argmax", peaks.get(), rows.argmax(1))
    check("cumsum", running.get(), rows.cumsum(1))


def run_reduce() -> None:
    rows, out = normal("f2", 6, 300), Array(np.zeros((6, 300), "f2"))
    softmax[(6,)](out, Array(rows), 300, 512)
    powers = np.exp(rows.astype("f8"))
    check("softmax", out.get() * 300, powers / powers.mean(1, keepdims=True), 2e-3)
    run_rows(4)


def run_matmul() -> None:
    """No side is a whole number of tiles, and the loop is longer than Triton's pipeline."""
    m, n, k = 48, 80, 144
    for name, dtype, kind, tolerance in [
        ("fp16", "f2", None, 1e-4),
        ("bf16", "f4", "bf16", 0.2),
        ("tf32", "f4", "tf32", 0.05),
        ("fp32", "f4", "ieee", 1e-4),
        ("fp64", "f8", None, 1e-12),
        ("int8", "i1", None, 0),
    ]:
        shapes = (m, k), (k, n)
        a, b = (
            normal(dtype, *it) if tolerance else integers(dtype, -128, 128, *it) for it in shapes
        )
        out = Array(np.zeros((m, n), {"f8": "f8", "i1": "i4"}.get(dtype, "f4")))
        grid = triton.cdiv(m, 32), triton.cdiv(n, 32)
        kernel = matmul[grid](out, Array(a), Array(b), m, n, k, kind, 32)
        check(f"matmul-{name}", out.get(), a.astype("f8") @ b.astype("f8"), tolerance)
        used = [it for it in ("cp.async", "ldmatrix", "mma.sync") if it in kernel.asm["ptx"]]
        print(name, "uses", *used)


def main() -> None:
    triton.runtime.driver.active.set_current_device(0)
    for group in sys.argv[1:]:
        if group.isdigit():
            run_rows(int(group))
        else:
            {"add": run_add, "reduce": run_reduce, "matmul": run_matmul}[group]()


main()
