"""The list of steps, in the order in which they start."""

from functools import partial

from probes import NVCC
from suite.cuda import questions
from suite.hint import address_hint
from suite.recording import FRAMEWORK_SECONDS, count_launches, framework, round_trip
from suite.step import Step, probe


def _nvcc(name: str, program: str, **env: str) -> Step:
    action = partial(round_trip, command=[NVCC / program], env=env, names_its_kernels=True)
    return Step(f"nvcc-{name}", 90, action, needs_runtime=True)


def _count(library: str) -> Step:
    command = probe("pytorch", library)
    action = partial(count_launches, command=command, reference=[*command, "profile"])
    return Step(f"count-{library}", FRAMEWORK_SECONDS, action, needs_runtime=True)


_LAUNCHES = probe("cuda.launches")
_RESERVE = probe("cuda.reserve")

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
    framework("torch-float32", "pytorch", "float32"),
    framework("torch-bfloat16", "pytorch", "bfloat16"),
    _nvcc("rdc", "rdc"),
    _nvcc("shared", "shared"),
    _nvcc("per-thread", "per-thread"),
    _count("cublas"),
    _count("cublaslt"),
    _count("cudnn"),
    framework("cupy", "arrays", "cupy"),
    framework("jax", "arrays", "jax"),
    _nvcc("eager", "static", CUDA_MODULE_LOADING="EAGER"),
    Step("wrapper-cublas", 60, questions.cublas_wrappers, needs_runtime=True),
    Step(
        "hint-torch", 60, lambda it: address_hint(it, [*_RESERVE, "torch"], 8), needs_runtime=True
    ),
    Step("hint", 75, lambda space: address_hint(space, _RESERVE, 100)),
]
