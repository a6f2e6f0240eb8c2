"""An application that needs no runtime, and that has the flaw which its first argument names.

It launches as many sound kernels as the second says. With `profile` as the third, it lists its own
launches as CUPTI would.
"""

import ctypes
import json
import os
import subprocess
import sys

from probes.cuda.driver import Driver
from probes.cuda.queries import READ_WRITE

MASK = 0x5555_0000_5555_0000
BODIES = {
    "sound": "ld.u64 v, [a]; add.u64 v, v, 1; st.u64 [a], v;",
    # The simulated device moves a variable from run to run.
    "noisy": "mov.u64 v, variable; mul.lo.u64 v, v, 0x9e3779b97f4a7c15; st.u64 [a], v;",
    "masked": f"xor.b64 b, b, {MASK}; st.u64 [b], 1;",
    "aliased": "st.volatile.u64 [a], 7; membar.sys; ld.volatile.u64 v, [b]; st.u64 [a+8], v;",
}
PTX = ".version 7.0\n.target sm_80\n.address_size 64\n.global .u64 variable;\n" + "".join(
    f""".visible .entry {name}(.param .u64 first, .param .u64 second) {{
        .reg .u64 a, b, v; ld.param.u64 a, [first]; ld.param.u64 b, [second]; {body} }}\n"""
    for name, body in BODIES.items()
)


def mapped_twice(cuda: Driver) -> list[int]:
    size = cuda.granularity()
    memory = cuda.get("cuMemCreate", size, cuda.device_memory(), 0)
    addresses = [cuda.get("cuMemAddressReserve", size, 0, 0, 0) for _ in range(2)]
    for address in addresses:
        cuda.call("cuMemMap", address, size, 0, memory, 0)
        cuda.call("cuMemSetAccess", address, size, (ctypes.c_int * 3)(1, 0, READ_WRITE), 1)
    return addresses


def main() -> None:
    flaw, count, is_profiled = sys.argv[1], int(sys.argv[2]), sys.argv[-1] == "profile"
    cuda = Driver()
    launches: list[dict[str, object]] = []
    module, cell = cuda.get("cuModuleLoadData", PTX.encode()), cuda.get("cuMemAlloc_v2", 16)
    stream = cuda.get("cuStreamCreate", 0)

    def note(name: str, grid: int, graph: int) -> None:
        launches.append({"kernel": name, "grid": [grid, 1, 1], "block": [1, 1, 1], "graph": graph})

    def launch(name: str, grid: int, *arguments: int, graph: int = 0) -> None:
        function = cuda.get("cuModuleGetFunction", module, name.encode())
        cuda.launch(function, grid, 1, stream, *arguments)
        note(name, grid, graph)

    for grid in 2 * list(range(1, count + 1)):
        launch("sound", grid, cell, 0)
    if flaw == "noisy":
        launch(flaw, 1, cell, 0)
    elif flaw == "masked":
        launch(flaw, 1, cell, cuda.get("cuMemAlloc_v2", 2 * cuda.granularity()) ^ MASK)
    elif flaw == "aliased":
        launch(flaw, 1, *mapped_twice(cuda))
    elif flaw == "uncaptured" and is_profiled:
        launch("noisy", 1, cell, 0)
    elif flaw == "unprofiled" and is_profiled:
        sys.exit("no profiler")
    elif flaw == "graph":
        cuda.call("cuStreamBeginCapture_v2", stream, 0)
        launch("sound", 1, cell, 0, graph=1)
        cuda.call("cuMemcpyDtoDAsync_v2", cell + 8, cell, 4, stream)
        note("memcpy32_post", 1, graph=1)
        cuda.call("cuStreamEndCapture", stream, ctypes.byref(graph := ctypes.c_uint64()))
        cuda.call("cuProfilerStart")
        cuda.call("cuGraphLaunch", cuda.get("cuGraphInstantiateWithFlags", graph, 0), stream)
    elif flaw == "unseen":
        child = [sys.executable, "-B", "-m", "probes.cuda.flawed", "none", "1", "profile"]
        launches += json.loads(subprocess.check_output(child, env={**os.environ, "LD_PRELOAD": ""}))
    cuda.call("cuCtxSynchronize")
    answer = os.environ.get("LD_PRELOAD", "") if flaw == "changed" else "done"
    print(json.dumps(launches if is_profiled else answer))


if __name__ == "__main__":
    main()
