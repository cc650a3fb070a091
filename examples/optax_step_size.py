"""The shipped teacher steers an optax loop on scikit-learn's digits, from good and bad rates.

python examples/optax_step_size.py
"""

import flax.linen as nn
import jax
import numpy as np
import optax
from sklearn.datasets import load_digits

import rteach

STEPS, SEEDS = 1000, 10
pixels, labels = jax.device_put(load_digits(return_X_y=True))
model = nn.Sequential([nn.Dense(64), nn.relu, nn.Dense(10)])


@jax.jit
def measure(weights, rows):
    """Each example's loss, and the accuracy."""
    logits = model.apply(weights, pixels[rows] / 16)
    losses = optax.softmax_cross_entropy_with_integer_labels(logits, labels[rows])
    return losses, (logits.argmax(axis=1) == labels[rows]).mean()


@jax.jit
def step(weights, state, rows, rate):
    gradient = jax.grad(lambda weights: measure(weights, rows)[0].mean())(weights)
    changes, state = optax.adam(rate).update(gradient, state)
    return optax.apply_updates(weights, changes), state


def steps_to_fit(rate, seed, teacher=None):
    generator, every_row = np.random.default_rng(seed), np.arange(len(labels))
    weights = model.init(jax.random.key(seed), pixels[:1])
    state = optax.adam(rate).init(weights)
    before = after = measure(weights, every_row)[0]
    for count in range(1, STEPS + 1):
        if teacher:
            rate = teacher.step_size(rate, before, after)
        weights, state = step(weights, state, generator.choice(every_row, 64), rate)
        before, (after, accuracy) = after, measure(weights, every_row)
        if accuracy >= 0.97:
            return count
    return STEPS


if __name__ == "__main__":
    print(f"Steps to 97% training accuracy, at most {STEPS}: the mean and its standard error")
    teacher = rteach.pretrained("step-size")
    for rate in (0.001, 0.01, 0.03, 0.3):
        runs = [[steps_to_fit(rate, n, each) for n in range(SEEDS)] for each in (None, teacher)]
        alone, taught = (f"{np.mean(r):.0f} ± {np.std(r, ddof=1) / SEEDS**0.5:.0f}" for r in runs)
        print(f"From {rate}: {alone} alone, {taught} taught")
