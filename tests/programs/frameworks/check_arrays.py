"""Checks the .npy files that `krec extract` wrote against the raw bytes that they came from.

Usage: check_arrays.py RAW CASE..., where a case is FILE:TYPE:OFFSET[:SHAPE[:STRIDES]].
"""

import math
import sys
from typing import Any

import numpy as np  # type: ignore[import-not-found]

# Exponent bits, fraction bits and bias, and which patterns are not finite.
EIGHT_BITS = {
    "f8e4m3": (4, 3, 7, {0x7F: math.nan, 0xFF: math.nan}),
    "f8e5m2": (
        5,
        2,
        15,
        {0x7C: math.inf, 0xFC: -math.inf}
        | dict.fromkeys([0x7D, 0x7E, 0x7F, 0xFD, 0xFE, 0xFF], math.nan),
    ),
    "f8e4m3fnuz": (4, 3, 8, {0x80: math.nan}),
    "f8e5m2fnuz": (5, 2, 16, {0x80: math.nan}),
}


def eight_bit_value(name: str, bits: int) -> float:
    exponent_bits, fraction_bits, bias, special = EIGHT_BITS[name]
    exponent = (bits >> fraction_bits) % 2**exponent_bits
    fraction = bits % 2**fraction_bits / 2**fraction_bits
    size = (1 + fraction) * 2.0 ** (exponent - bias) if exponent else fraction * 2.0 ** (1 - bias)
    return float(special.get(bits, -size if bits & 0x80 else size))


def storage(name: str) -> Any:
    if name in EIGHT_BITS or name == "bool":
        return np.dtype("u1")
    return np.dtype("<u2" if name == "bf16" else f"<{name[0]}{int(name[1:]) // 8}")


def widen(name: str, stored: Any) -> Any:
    if name in EIGHT_BITS:
        return np.array([eight_bit_value(name, bits) for bits in range(256)], "<f4")[stored]
    if name == "bf16":
        return (stored.astype("<u4") << 16).view("<f4")
    return stored != 0 if name == "bool" else stored


def numbers(text: str) -> list[int]:
    return [int(word) for word in text.split(",")]


def check(
    raw: bytes, file: str, name: str, offset: str, shape: str = "", strides: str = ""
) -> None:
    size = storage(name).itemsize
    stored = np.frombuffer(raw, storage(name), (len(raw) - int(offset)) // size, int(offset))
    if strides:
        steps = [size * stride for stride in numbers(strides)]
        stored = np.lib.stride_tricks.as_strided(stored, numbers(shape), steps)
    elif shape:
        stored = stored[: math.prod(numbers(shape))].reshape(numbers(shape))
    expected, found = widen(name, stored), np.load(file)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape), (file, found.dtype)
    if name in EIGHT_BITS:
        # These have no payload to keep.
        found, expected = (np.where(np.isnan(it), np.nan, it) for it in (found, expected))
    assert found.tobytes() == expected.tobytes(), file


with open(sys.argv[1], "rb") as source:
    data = source.read()
for case in sys.argv[2:]:
    check(data, *case.split(":"))
print(len(sys.argv[2:]), "arrays are right")
