"""Trains a small convolutional network in JAX, and compares with JAX on the host.

XLA runs much of a compiled step as CUDA graphs, which it updates when the buffers change.
"""

from typing import Any

from probes import framework, skip
from probes.cuda.profiler import compare, report

jax, numpy = framework("jax"), framework("numpy")

STEPS, BATCH, CLASSES = 3, 32, 16


def loss_of(weights: list[Any], images: Any, labels: Any) -> Any:
    filters, first, second = weights
    features = jax.numpy.tanh(jax.lax.conv(images, filters, (2, 2), "SAME")).reshape(BATCH, -1)
    scores = jax.nn.gelu(features @ first) @ second
    return -(jax.nn.log_softmax(scores) * jax.nn.one_hot(labels, CLASSES)).sum(1).mean()


def step(weights: list[Any], images: Any, labels: Any) -> tuple[Any, list[Any]]:
    loss, slopes = jax.value_and_grad(loss_of)(weights, images, labels)
    return loss, [weight - 0.1 * slope for weight, slope in zip(weights, slopes)]


def train(device: Any) -> list[Any]:
    random, compiled, results = numpy.random.default_rng(0), jax.jit(step), []

    def normal(*shape: int) -> Any:
        return jax.device_put(random.standard_normal(shape, "float32") / 8, device)

    weights = [normal(8, 8, 3, 3), normal(128, 64), normal(64, CLASSES)]
    for _ in range(STEPS):
        labels = jax.device_put(random.integers(CLASSES, size=BATCH, dtype="int32"), device)
        loss, weights = compiled(weights, normal(BATCH, 8, 8, 8), labels)
        results.append(loss)
    results += [*weights, jax.numpy.sort(normal(1024)), jax.numpy.cumsum(labels)]
    return [numpy.asarray(it) for it in results]


def checked() -> list[Any]:
    if jax.default_backend() != "gpu":
        skip(f"JAX runs on its {jax.default_backend()} back end here")
    # The GPU multiplies in TensorFloat-32.
    return compare(train(jax.devices()[0]), train(jax.devices("cpu")[0]), 0.02)


if __name__ == "__main__":
    report(checked)
