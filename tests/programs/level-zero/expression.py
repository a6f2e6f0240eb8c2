"""Computes `10 + 3 * i` for 1000 integers with dpnp, on a Level Zero GPU."""

import importlib
import sys

#: As in program.h.
COUNT, UNSUPPORTED = 1000, 77


def main() -> None:
    try:
        dpnp = importlib.import_module("dpnp")
    except ImportError as error:
        print(f"cannot import dpnp: {' '.join(str(error).split())}", file=sys.stderr)
        sys.exit(UNSUPPORTED)
    numbers = dpnp.arange(COUNT, dtype="int64", device="level_zero:gpu")
    values = dpnp.asnumpy(numbers * 3 + 10).tolist()
    if values != [10 + 3 * i for i in range(COUNT)]:
        sys.exit("the result is wrong")
    print("sum", sum(values))


main()
