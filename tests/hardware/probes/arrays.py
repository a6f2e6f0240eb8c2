"""A small computation in the framework that the argument names: `cupy` or `jax`."""

import json
import sys
from typing import Any

from probes import framework, skip


def in_cupy(values: Any) -> Any:
    cupy = framework("cupy")
    return cupy.asnumpy(cupy.asarray(values) * 3 + 1)


def in_jax(values: Any) -> Any:
    jax = framework("jax")
    result = jax.jit(lambda x: x * 3 + 1)(values)
    if jax.default_backend() != "gpu":
        skip(f"JAX runs on its {jax.default_backend()} back end here")
    return result


def main() -> None:
    values = framework("numpy").arange(4096, dtype="int32")
    result = {"cupy": in_cupy, "jax": in_jax}[sys.argv[1]](values).tolist()
    if result != [3 * i + 1 for i in range(4096)]:
        sys.exit("the result is wrong")
    print(json.dumps(sum(result)))


if __name__ == "__main__":
    main()
