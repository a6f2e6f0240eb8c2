"""Runs CuPy's own kernels, and those of CUB, Thrust, cuBLAS and cuFFT, and compares with NumPy."""

from types import ModuleType
from typing import Any

from probes import framework
from probes.cuda.profiler import compare, report

cupy, numpy = framework("cupy"), framework("numpy")

TRIPLE = """extern "C" __global__ void triple(long long *values) {
    values[blockIdx.x * blockDim.x + threadIdx.x] *= 3;
}"""


def compute(arrays: ModuleType) -> list[Any]:
    random = numpy.random.default_rng(0)
    matrix = arrays.asarray(random.standard_normal((128, 128)))
    numbers = arrays.asarray(random.permutation(1024).astype("int64"))
    if arrays is cupy:
        cupy.RawKernel(TRIPLE, "triple")((4,), (256,), (numbers,))
    else:
        numbers *= 3
    return [
        arrays.tanh(matrix) * 3 + 1,
        matrix.sum(),
        matrix.max(axis=0),
        matrix @ matrix.T,
        arrays.fft.fft(matrix),
        arrays.sort(numbers),
        arrays.cumsum(numbers),
        numbers[numbers % 2 == 0],
    ]


def checked() -> list[Any]:
    return compare([cupy.asnumpy(it) for it in compute(cupy)], compute(numpy), 1e-9)


if __name__ == "__main__":
    report(checked)
