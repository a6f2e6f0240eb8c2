"""Trains a small model in the way that the first argument names, and compares with the host.

Nothing here sums in an order that varies, so two runs give the same bits.
"""

import importlib
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from probes import torch_with_gpu
from probes.cuda.profiler import compare, report

torch = torch_with_gpu()
nn, functional = torch.nn, torch.nn.functional

STEPS, BATCH, CLASSES = 3, 64, 16
WIDTH, HEADS = 128, 2
MIB = 1 << 20


def batch(device: str, *shape: int) -> tuple[Any, Any]:
    """Made on the host, like the weights, so that each device gets the same."""
    return torch.randn(BATCH, *shape).to(device), torch.randint(CLASSES, (BATCH,)).to(device)


def perceptron(device: str) -> Any:
    torch.manual_seed(0)
    layers = nn.Linear(WIDTH, 256), nn.LayerNorm(256), nn.GELU(), nn.Linear(256, CLASSES)
    return nn.Sequential(*layers).to(device)


def step(model: Any, optimiser: Any, inputs: Any, labels: Any) -> Any:
    optimiser.zero_grad(set_to_none=True)
    loss = functional.cross_entropy(model(inputs).float(), labels)
    loss.backward()
    optimiser.step()
    return loss.detach()


def train(model: Any, device: str, steps: int = STEPS) -> list[Any]:
    optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
    losses = [step(model, optimiser, *batch(device, WIDTH)).cpu() for _ in range(steps)]
    return losses + weights(model)


def weights(model: Any) -> list[Any]:
    return [it.detach().cpu() for it in model.parameters()]


def eager(device: str) -> list[Any]:
    results = train(perceptron(device), device)
    numbers = torch.randperm(4096).to(device)
    others = numbers.sort().values, numbers.cumsum(0), numbers[numbers % 3 == 0]
    return results + [it.cpu() for it in others]


def compiled(device: str) -> list[Any]:
    # Tuning would launch other kernels from run to run.
    options = {"triton.autotune_pointwise": False, "shape_padding": False}
    model = perceptron(device)
    if device != "cpu":
        model = torch.compile(model, fullgraph=True, options=options)
    return train(model, device)


def graphs(device: str) -> list[Any]:
    """A whole step as one graph. Only its replays lie between the profiler's start and stop."""
    model = perceptron(device)
    if device == "cpu":
        return train(model, device, 1 + STEPS)[1:]
    optimiser, static = torch.optim.SGD(model.parameters(), lr=0.1), batch(device, WIDTH)
    # PyTorch's notes on CUDA graphs ask for a warm-up on a side stream.
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step(model, optimiser, *static)
    torch.cuda.current_stream().wait_stream(stream)
    optimiser.zero_grad(set_to_none=True)
    graph, losses = torch.cuda.CUDAGraph(), []
    with torch.cuda.graph(graph):
        loss = step(model, optimiser, *static)
    torch.cuda.profiler.start()
    for _ in range(STEPS):
        for target, values in zip(static, batch("cpu", WIDTH)):
            target.copy_(values)
        graph.replay()
        losses.append(loss.cpu())
    torch.cuda.profiler.stop()
    return losses + weights(model)


def expandable(device: str) -> list[Any]:
    """Grows a segment over several mappings, unmaps a hole in it, and maps that again."""
    first, second = (torch.full((size * MIB // 4,), size, device=device) for size in (24, 16))
    del first
    torch.cuda.empty_cache()
    third = torch.arange(5 * MIB, device=device)
    third[: len(second)] += second
    if device != "cpu" and not all(it["is_expandable"] for it in torch.cuda.memory_snapshot()):
        sys.exit("PyTorch did not use expandable segments")
    return [third.sum().cpu(), *train(perceptron(device), device, 1)]


def transformer(device: str) -> list[Any]:
    """A vision transformer of one layer, in bfloat16 on the GPU, with cuDNN for its patches."""
    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    layer = nn.TransformerEncoderLayer(WIDTH, HEADS, 256, 0.0, "gelu", batch_first=True)
    parts = nn.ModuleList([nn.Conv2d(8, WIDTH, 4, 4), layer, nn.Linear(WIDTH, CLASSES)]).to(device)
    attention = importlib.import_module("torch.nn.attention")

    def model(images: Any) -> Any:
        # Given no other choice, PyTorch raises an error if it cannot use flash attention. There are
        # 64 patches, so its backward pass has one block of keys, and one term in each atomic sum.
        flash = attention.sdpa_kernel(attention.SDPBackend.FLASH_ATTENTION)
        with flash, torch.autocast(device, torch.bfloat16, enabled=device != "cpu"):
            patches = parts[0](images).flatten(2).transpose(1, 2)
            return parts[2](parts[1](patches).mean(1))

    loss = step(model, torch.optim.AdamW(parts.parameters()), *batch(device, 8, 32, 32))
    return [loss.cpu(), *(it.grad.cpu() for it in parts.parameters())]


#: Each with its tolerance.
WORKLOADS: dict[str, tuple[Callable[[str], list[Any]], float]] = {
    "eager": (eager, 1e-3),
    "compile": (compiled, 1e-3),
    "graphs": (graphs, 1e-3),
    "expandable": (expandable, 1e-3),
    "transformer": (transformer, 0.1),
}


def checked(name: str) -> list[Any]:
    workload, tolerance = WORKLOADS[name]
    results = workload("cuda")
    torch.cuda.synchronize()
    return compare(results, workload("cpu"), tolerance)


if __name__ == "__main__":
    report(partial(checked, sys.argv[1]))
