"""Runs the PyTorch workload that the first argument names, and prints a digest of its result.

With `profile` as the second, it prints the kernels that CUPTI recorded instead.
"""

import hashlib
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from probes import torch_with_gpu

torch = torch_with_gpu()


def operand(dtype: str, *shape: int) -> Any:
    """Made on the host, to launch no kernel. Its values are -1, 0 and 1, so that sums are exact."""
    return torch.randint(-1, 2, shape).to(getattr(torch, dtype))


def checked(operation: Callable[..., Any], *operands: Any) -> Any:
    """The operation's result on the device, once it has been compared with the host's."""
    result = operation(*(it.cuda() for it in operands)).cpu().float()
    # cuDNN may choose a transform that rounds.
    if not torch.allclose(result, operation(*(it.float() for it in operands)), atol=2):
        sys.exit("the device's result is not the host's")
    return result


def matmul(dtype: str) -> Any:
    return checked(torch.matmul, operand(dtype, 512, 256), operand(dtype, 256, 512))


def linear() -> Any:
    """With a bias, PyTorch calls cuBLASLt."""
    shapes = (512, 256), (512, 256), (512,)
    return checked(torch.nn.functional.linear, *(operand("float16", *it) for it in shapes))


def convolution() -> Any:
    shapes = (8, 32, 32, 32), (64, 32, 3, 3)
    return checked(torch.nn.functional.conv2d, *(operand("float16", *it) for it in shapes))


WORKLOADS: dict[str, Callable[[], Any]] = {
    "float32": partial(matmul, "float32"),
    "bfloat16": partial(matmul, "bfloat16"),
    "cublas": lambda: torch.cat([matmul(it) for it in ("float32", "float64", "bfloat16")]),
    "cublaslt": linear,
    "cudnn": convolution,
}


def profile(workload: Callable[[], Any]) -> list[dict[str, object]]:
    activity = torch.profiler.ProfilerActivity
    with torch.profiler.profile(activities=[activity.CPU, activity.CUDA]) as profiler:
        workload()
        torch.cuda.synchronize()
    profiler.export_chrome_trace("trace.json")
    return [
        {"kernel": event["name"], "grid": event["args"]["grid"], "block": event["args"]["block"]}
        for event in json.loads(Path("trace.json").read_text())["traceEvents"]
        if event.get("cat") == "kernel"
    ]


def main() -> None:
    torch.manual_seed(0)
    workload = WORKLOADS[sys.argv[1]]
    if sys.argv[2:] == ["profile"]:
        print(json.dumps(profile(workload)))
    else:
        print(json.dumps(hashlib.sha256(str(workload().tolist()).encode()).hexdigest()))


if __name__ == "__main__":
    main()
