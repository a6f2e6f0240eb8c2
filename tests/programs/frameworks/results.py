"""Inputs that are the same in every run, and the check of a result against NumPy's."""

# mypy: disable-error-code="import-not-found"

import hashlib
from typing import Any

import numpy as np

_random = np.random.default_rng(5)


def normal(dtype: str, *shape: int) -> Any:
    return _random.standard_normal(shape).astype(dtype)


def integers(dtype: str, low: int, high: int, *shape: int) -> Any:
    return _random.integers(low, high, shape).astype(dtype)


def check(name: str, result: Any, expected: Any, tolerance: float = 0) -> None:
    """Prints a digest of every bit, so that two runs print the same only if they computed it."""
    np.testing.assert_allclose(result, expected, tolerance, tolerance, False, name)
    print(name, hashlib.sha256(np.asarray(result).tobytes()).hexdigest()[:16])
