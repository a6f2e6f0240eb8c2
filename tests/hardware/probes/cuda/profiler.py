"""Runs an application's workload, and prints a digest of its results.

When the last argument is `profile`, it prints the kernels that CUPTI recorded instead.
"""

import ctypes
import hashlib
import json
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from probes import NVCC


def find_cupti() -> Path:
    """The one that the framework has loaded, or else the newest among packages and the toolkit."""
    if loaded := re.search(r"/.*/libcupti[-.][^/\n]*$", Path("/proc/self/maps").read_text(), re.M):
        return Path(loaded[0])
    places = [(Path(it), "nvidia/*/lib") for it in sys.path]
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    places += [(toolkit, "lib64"), (toolkit, "extras/CUPTI/lib64")]
    found = [it for root, inside in places for it in root.glob(f"{inside}/libcupti.so.1?")]
    if not found:
        sys.exit("there is no CUPTI to count launches; install nvidia-cuda-cupti or set CUDA_HOME")
    return max(found, key=lambda it: it.name)


def profile(workload: Callable[[], object]) -> list[dict[str, object]]:
    cupti, profiler = ctypes.CDLL(str(find_cupti())), ctypes.CDLL(str(NVCC / "libprofiler.so"))
    profiler.start_profiling(ctypes.c_void_p(cupti._handle), b"kernels.txt")
    workload()
    profiler.stop_profiling()
    launches: list[dict[str, object]] = []
    for line in Path("kernels.txt").read_text().splitlines():
        *words, name = line.split(" ", 7)
        *shape, graph = map(int, words)
        launches.append({"kernel": name, "grid": shape[:3], "block": shape[3:], "graph": graph})
    return launches


def report(workload: Callable[[], list[Any]]) -> None:
    """The workload gives arrays in host memory, so it has waited for its kernels."""
    if sys.argv[-1] == "profile":
        print(json.dumps(profile(workload)))
    else:
        values = str([it.tolist() for it in workload()])
        print(json.dumps(hashlib.sha256(values.encode()).hexdigest()))


def compare(results: list[Any], expected: list[Any], tolerance: float) -> list[Any]:
    """Gives the results, if no error exceeds `tolerance` times its array's largest value."""
    for number, (result, wanted) in enumerate(zip(results, expected, strict=True)):
        if not abs(result - wanted).max() <= tolerance * abs(wanted).max():
            sys.exit(f"the device's result {number} is not the host's")
    return results
