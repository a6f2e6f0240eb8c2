"""Trains a network of two layers in tinygrad, for as many steps as the argument says.

Its JIT runs the first step kernel by kernel, and the later ones as a CUDA graph.
"""

# mypy: disable-error-code="import-not-found, misc"

import sys
from typing import Any

import numpy as np
from results import check, integers, normal
from tinygrad import Context, Tensor, TinyJit, nn
from tinygrad.engine.realize import graph_cache

BATCH, INPUTS, HIDDEN, CLASSES = 16, 24, 32, 8
RATE = 0.25


def step_in_numpy(weights: list[Any], inputs: Any, labels: Any) -> Any:
    """Changes the weights, and gives the loss before the change."""
    first, bias, second = weights
    hidden = np.maximum(inputs @ first + bias, 0)
    powers = np.exp(hidden @ second)
    chances = powers / powers.sum(1, keepdims=True)
    error = (chances - np.eye(CLASSES)[labels]) / BATCH
    back = error @ second.T * (hidden > 0)
    for weight, slope in zip(weights, [inputs.T @ back, back.sum(0), hidden.T @ error]):
        weight -= RATE * slope
    return -np.log(chances[range(BATCH), labels]).mean()


def main() -> None:
    expected = [normal("f8", *it) / 4 for it in [(INPUTS, HIDDEN), (HIDDEN,), (HIDDEN, CLASSES)]]
    first, bias, second = weights = [Tensor(it.astype("f4")).realize() for it in expected]
    optimiser = nn.optim.SGD(weights, lr=RATE)

    @TinyJit
    def step(inputs: Tensor, labels: Tensor) -> Tensor:
        optimiser.zero_grad()
        scores = (inputs @ first + bias).relu() @ second
        loss = scores.sparse_categorical_crossentropy(labels).backward()
        return loss.realize(*optimiser.schedule_step())

    steps = range(int(sys.argv[1]))
    batches = [(normal("f4", BATCH, INPUTS), integers("i4", 0, CLASSES, BATCH)) for _ in steps]
    # All stay on the device, so each step updates the graph with other addresses.
    tensors = [[Tensor(it).realize() for it in batch] for batch in batches]
    with Context(TRAINING=1):
        for number, batch in enumerate(batches):
            loss = step(*tensors[number])
            check(f"loss-{number}", loss.numpy(), step_in_numpy(expected, *batch), 1e-4)
    for number, (weight, values) in enumerate(zip(weights, expected)):
        check(f"weights-{number}", weight.numpy(), values, 1e-4)
    print("graphs:", len(graph_cache))


# tinygrad compiles in worker processes, which import this file.
if __name__ == "__main__":
    main()
