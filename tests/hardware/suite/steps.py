"""The list of steps, in the order in which they start."""

from functools import partial

from suite import questions
from suite.harness import harness
from suite.recording import count_launches, nvcc_program, round_trip
from suite.step import Step, probe

#: A framework's first import may come from a cold disk.
FRAMEWORK_SECONDS = 150

# JAX would take three quarters of the device from the steps beside it, and CuPy would leave its
# compiled kernels in the home folder.
FRAMEWORK_ENV = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "CUPY_CACHE_IN_MEMORY": "1"}


def _nvcc(name: str, program: str, **env: str) -> Step:
    action = partial(nvcc_program, name=program, env=env)
    return Step(f"nvcc-{name}", 90, action, needs_runtime=True)


def _framework(name: str, *arguments: str) -> Step:
    action = partial(round_trip, command=probe(*arguments), env=FRAMEWORK_ENV)
    return Step(name, FRAMEWORK_SECONDS, action, needs_runtime=True)


def _count(library: str) -> Step:
    command = probe("pytorch", library)
    action = partial(count_launches, command=command, reference=[*command, "profile"])
    return Step(f"count-{library}", FRAMEWORK_SECONDS, action, needs_runtime=True)


_LAUNCHES = probe("launches")

STEPS = [
    Step("resolver", 30, questions.resolver),
    Step("legacy-stream", 30, questions.legacy_stream),
    Step("mapped-queries", 30, questions.mapped_queries),
    Step("arena-queries", 30, questions.arena_queries),
    Step("globals-lazy", 30, lambda space: questions.variables(space, "LAZY")),
    Step("globals-eager", 30, lambda space: questions.variables(space, "EAGER")),
    Step("wrapper-rdc", 30, questions.own_wrapper),
    Step("driver-api", 45, lambda space: round_trip(space, _LAUNCHES)),
    Step("count-driver", 30, lambda space: count_launches(space, _LAUNCHES, _LAUNCHES)),
    _nvcc("static", "static"),
    _framework("torch-float32", "pytorch", "float32"),
    _framework("torch-bfloat16", "pytorch", "bfloat16"),
    _nvcc("rdc", "rdc"),
    _nvcc("shared", "shared"),
    _nvcc("per-thread", "per-thread"),
    _count("cublas"),
    _count("cublaslt"),
    _count("cudnn"),
    _framework("cupy", "arrays", "cupy"),
    _framework("jax", "arrays", "jax"),
    _nvcc("eager", "static", CUDA_MODULE_LOADING="EAGER"),
    Step("wrapper-cublas", 60, questions.cublas_wrappers, needs_runtime=True),
    Step("hint-torch", 60, lambda it: questions.address_hint(it, 8, "torch"), needs_runtime=True),
    Step("hint", 75, lambda space: questions.address_hint(space, 100)),
    Step("harness", 400, harness, alone=True),
]
