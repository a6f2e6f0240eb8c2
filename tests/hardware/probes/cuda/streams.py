"""Queries the legacy stream while a kernel is pending on another thread's per-thread stream."""

import ctypes
import json
from concurrent.futures import ThreadPoolExecutor

from probes import NVCC
from probes.cuda.driver import NOT_READY, Driver

LEGACY, PER_THREAD = 1, 2
DEVICE_MAP, DISABLE_TIMING = 2, 2
#: Each read crosses the bus, so on a GPU these last for seconds.
MOST_READS = 3_000_000


def main() -> None:
    cuda = Driver()
    module = cuda.get("cuModuleLoadData", (NVCC / "probe.fatbin").read_bytes())
    kernel = cuda.get("cuModuleGetFunction", module, b"wait_for_flag")
    event = cuda.get("cuEventCreate", DISABLE_TIMING)
    host = cuda.get("cuMemHostAlloc", 4, DEVICE_MAP)
    on_device = cuda.get("cuMemHostGetDevicePointer_v2", host, 0)
    flag = ctypes.c_uint.from_address(host)
    flag.value = 0

    def is_pending(query: str, handle: int) -> bool:
        if cuda.status(query, handle) == NOT_READY:
            return True
        cuda.call(query, handle)
        return False

    with ThreadPoolExecutor(1) as other:
        other.submit(cuda.call, "cuCtxSetCurrent", cuda.context).result()
        cuda.call("cuCtxSynchronize")
        answers = {"idle": is_pending("cuStreamQuery", LEGACY)}
        other.submit(cuda.launch, kernel, 1, 1, PER_THREAD, on_device, MOST_READS).result()
        answers["stream"] = is_pending("cuStreamQuery", LEGACY)
        cuda.call("cuEventRecord", event, LEGACY)
        answers["event"] = is_pending("cuEventQuery", event)
        answers["kernel"] = other.submit(is_pending, "cuStreamQuery", PER_THREAD).result()
        flag.value = 1
        cuda.call("cuCtxSynchronize")
    print(json.dumps(answers))


if __name__ == "__main__":
    main()
