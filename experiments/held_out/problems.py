"""Problems that the shipped step-size teacher never trains on.

`HELD_OUT` were fixed before it was trained, and had no part in its design. `DEVELOPMENT` did: its
training problems were widened after an earlier teacher had failed on some of them.
"""

from collections.abc import Callable
from functools import partial
from pydoc_data.topics import topics
from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import optax
from sklearn import datasets

from rteach.students.transformer import Transformer


class Problem(NamedTuple):
    model: nn.Module
    optimiser: Callable
    data: Callable  # gives inputs and labels
    batch: int
    probes: int  # the examples that the teacher sees
    goal: float  # on the training data: an accuracy or, with a `loss`, the mean loss
    loss: Callable | None = None


class MLP(nn.Module):
    widths: tuple[int, ...]
    activation: Callable = nn.relu

    @nn.compact
    def __call__(self, x):
        for width in self.widths[:-1]:
            x = self.activation(nn.Dense(width)(x))
        return nn.Dense(self.widths[-1])(x)


class Convolutional(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = nn.relu(nn.Conv(8, (3, 3))(x.reshape(-1, 8, 8, 1)))
        x = nn.relu(nn.Conv(16, (3, 3), strides=2)(x))
        return nn.Dense(10)(x.reshape(len(x), -1))


class Recurrent(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Dense(10)(nn.RNN(nn.GRUCell(32))(x.reshape(-1, 8, 8))[:, -1])


class Residual(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = nn.Dense(32)(x)
        for _ in range(3):
            x += MLP((64, 32), nn.gelu)(nn.LayerNorm()(x))
        return nn.Dense(10)(nn.LayerNorm()(x))


class Attention(nn.Module):
    @nn.compact
    def __call__(self, x):
        rows = nn.Dense(24)(x.reshape(-1, 4, 16)) + nn.Embed(4, 24)(jnp.arange(4))
        rows += nn.MultiHeadAttention(2)(nn.LayerNorm()(rows))
        return MLP((48, 10))(rows.mean(axis=1))


class NextByte(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Dense(256)(nn.RNN(nn.LSTMCell(32))(nn.Embed(256, 16)(x)))


def standardised(x):
    return (x - x.mean(axis=0)) / x.std(axis=0)


def table(load):
    inputs, labels = load(return_X_y=True)
    return standardised(inputs), labels


def digits():
    pixels, labels = datasets.load_digits(return_X_y=True)
    return pixels[:1000] / 16, labels[:1000]


def diabetes():
    inputs, targets = table(datasets.load_diabetes)
    return inputs, standardised(targets)[:, None]


def photograph(name="flower.jpg"):
    """From a pixel's place to its colour."""
    colours = datasets.load_sample_image(name)[::16, ::16] / 255
    places = np.indices(colours.shape[:2]).reshape(2, -1).T
    return standardised(places), standardised(colours.reshape(-1, 3))


def prose(topic="execmodel"):
    text = np.frombuffer(" ".join(topics[topic].split()).encode(), np.uint8)
    windows = text[: 128 * 17].reshape(128, 17).astype(np.int32)
    return windows[:, :-1], windows[:, 1:]


def spirals():
    turns, labels = np.linspace(0.5, 8, 400), np.arange(400) % 2
    angles = turns + np.pi * labels
    return np.column_stack([np.cos(angles), np.sin(angles)]) * turns[:, None] / 4, labels


def parity():
    bits = (np.arange(1024)[:, None] >> np.arange(10)) & 1
    return 2.0 * bits - 1, bits[:, :3].sum(axis=1) % 2


def pictures():
    return digits()[0][:500], digits()[0][:500]


def moons():
    inputs, labels = datasets.make_moons(500, noise=0.1, random_state=0)
    return standardised(inputs), labels


def friedman():
    inputs, targets = datasets.make_friedman1(1000, noise=0.5, random_state=0)
    return inputs, standardised(targets)[:, None]


def huber(outputs, targets):
    return optax.huber_loss(outputs, targets).mean(axis=1)


def squared(outputs, targets):
    return jnp.square(outputs - targets).mean(axis=1)


def next_byte(logits, targets):
    return optax.softmax_cross_entropy_with_integer_labels(logits, targets).mean(axis=1)


momentum, nesterov = (partial(optax.sgd, momentum=0.9, nesterov=flag) for flag in (False, True))
wine, cancer, iris = (
    partial(table, load)
    for load in (datasets.load_wine, datasets.load_breast_cancer, datasets.load_iris)
)
DEVELOPMENT = {
    "digits, wide MLP, Adam": Problem(MLP((128, 128, 10)), optax.adam, digits, 64, 1000, 0.98),
    "digits, linear, SGD": Problem(MLP((10,)), optax.sgd, digits, 32, 256, 0.97),
    "digits, convolutions, momentum": Problem(Convolutional(), momentum, digits, 32, 128, 0.97),
    "digits, GRU, Adam": Problem(Recurrent(), optax.adam, digits, 32, 64, 0.95),
    "wine, tanh, RMSProp": Problem(MLP((16, 3), nn.tanh), optax.rmsprop, wine, 8, 32, 1.0),
    "breast cancer, Adagrad": Problem(MLP((32, 32, 2)), optax.adagrad, cancer, 16, 569, 0.99),
    "iris, deep, Nesterov": Problem(MLP((16,) * 5 + (3,), nn.elu), nesterov, iris, 16, 16, 0.98),
    "diabetes, AdamW": Problem(MLP((64, 64, 1)), optax.adamw, diabetes, 32, 442, 0.3, squared),
    "photograph, Adam": Problem(
        MLP((64,) * 3 + (3,)), optax.adam, photograph, 128, 256, 0.22, squared
    ),
    "prose, transformer, Adam": Problem(
        Transformer(32, 1), optax.adam, prose, 8, 32, 2.0, next_byte
    ),
    "spirals, Lion": Problem(MLP((64, 64, 2), nn.gelu), optax.lion, spirals, 64, 400, 0.95),
    "parity, SGD": Problem(MLP((64, 2)), optax.sgd, parity, 64, 128, 0.99),
}
china, formats = partial(photograph, "china.jpg"), partial(prose, "formatstrings")
HELD_OUT = {
    "digits, residual, NAdam": Problem(Residual(), optax.nadam, digits, 32, 200, 0.98),
    "digits, attention, Adam": Problem(Attention(), optax.adam, digits, 64, 500, 0.95),
    "digits, convolutions, RMSProp": Problem(Convolutional(), optax.rmsprop, digits, 16, 64, 0.95),
    "digits, autoencoder, Adam": Problem(
        MLP((64, 12, 64, 64)), optax.adam, pictures, 32, 100, 0.022, squared
    ),
    "wine, momentum": Problem(MLP((32, 32, 3), nn.softplus), momentum, wine, 16, 178, 0.99),
    "breast cancer, Adamax": Problem(MLP((64, 2), nn.sigmoid), optax.adamax, cancer, 64, 100, 0.99),
    "iris, SGD": Problem(MLP((32, 3)), optax.sgd, iris, 128, 150, 0.975),
    "diabetes, Huber, Nesterov": Problem(
        MLP((128, 128, 1)), nesterov, diabetes, 64, 32, 0.15, huber
    ),
    "photograph, sines, Adam": Problem(
        MLP((64, 64, 3), jnp.sin), optax.adam, china, 256, 1000, 0.2, squared
    ),
    "prose, LSTM, Adam": Problem(NextByte(), optax.adam, formats, 16, 64, 1.8, next_byte),
    "moons, Adadelta": Problem(MLP((32, 32, 2), nn.tanh), optax.adadelta, moons, 32, 256, 0.99),
    "Friedman, AdaBelief": Problem(
        MLP((64, 64, 1), nn.silu), optax.adabelief, friedman, 32, 128, 0.1, squared
    ),
}
PROBLEMS = DEVELOPMENT | HELD_OUT
