"""Numba kernels: a stencil, a histogram, and a reduction over warps."""

# mypy: disable-error-code="import-not-found, misc"

import math
from typing import Any

import numpy as np
from numba import cuda
from results import check, integers, normal

WEIGHTS = np.array([0.25, 0.5, 0.25])
BINS = 16


@cuda.jit(lineinfo=True)
def smooth(out: Any, image: Any) -> None:
    weights = cuda.const.array_like(WEIGHTS)
    column, row = cuda.grid(2)
    if row < out.shape[0] and column < out.shape[1]:
        total = 0.0
        for step in range(3):
            total += weights[step] * image[row, column + step]
        out[row, column] = math.tanh(total) + math.sin(total) * math.sqrt(abs(total))


@cuda.jit(lineinfo=True)
def histogram(counts: Any, values: Any) -> None:
    own = cuda.shared.array(BINS, np.int32)
    thread = cuda.threadIdx.x
    if thread < BINS:
        own[thread] = 0
    cuda.syncthreads()
    for at in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        cuda.atomic.add(own, values[at] % BINS, 1)
    cuda.syncthreads()
    if thread < BINS:
        cuda.atomic.add(counts, thread, own[thread])


@cuda.jit(lineinfo=True)
def survey(sums: Any, positive: Any, peak: Any, values: Any) -> None:
    at = cuda.grid(1)
    total = values[at]
    cuda.atomic.max(peak, 0, total)
    votes = cuda.ballot_sync(0xFFFFFFFF, total > 0)
    for distance in (16, 8, 4, 2, 1):
        total += cuda.shfl_down_sync(0xFFFFFFFF, total, distance)
    if cuda.laneid == 0:
        sums[at // 32], positive[at // 32] = total, cuda.popc(votes)


def main() -> None:
    image, out = normal("f8", 20, 42), cuda.device_array((20, 40))
    smooth[(3, 3), (16, 8)](out, cuda.to_device(image))
    total = sum(weight * image[:, step : step + 40] for step, weight in enumerate(WEIGHTS))
    check("smooth", out.copy_to_host(), np.tanh(total) + np.sin(total) * abs(total) ** 0.5, 1e-12)

    stream = cuda.stream()
    values, counts = integers("i8", 0, 1000, 3000), cuda.to_device(np.zeros(BINS, "i4"), stream)
    for half in np.split(values, 2):
        histogram[4, 64, stream](counts, cuda.to_device(half, stream))
    stream.synchronize()
    check("histogram", counts.copy_to_host(), np.bincount(values % BINS))

    values = normal("f4", 8, 32)
    sums, positive, peak = cuda.device_array(8, "f4"), cuda.mapped_array(8, "i4"), np.zeros(1, "f4")
    survey[2, 128](
        sums, positive, on_device := cuda.to_device(peak), cuda.to_device(values.ravel())
    )
    cuda.synchronize()
    check("sums", sums.copy_to_host(), values.sum(1), 1e-5)
    check("votes", np.array(positive), (values > 0).sum(1))
    check("peak", on_device.copy_to_host(), values.max())


main()
