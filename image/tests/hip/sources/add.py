"""Writes a Triton kernel's code object for gfx90a to the path that follows `-o`."""

import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit  # type: ignore[misc]
def add(values: tl.tensor, amount: tl.tensor) -> None:
    places = values + tl.arange(0, 128)
    tl.store(places, tl.load(places) + amount)


source = triton.compiler.ASTSource(add, {"values": "*fp32", "amount": "fp32"})
kernel = triton.compile(source, GPUTarget("hip", "gfx90a", 64), {"num_warps": 2})
Path(sys.argv[2]).write_bytes(kernel.asm["hsaco"])
