"""Random supervised problems: data, an MLP and an optimiser, all drawn from one number.

Every problem has the same shapes, and differs from the others by masks and switches.
"""

from functools import partial
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import optax

from rteach.aliases import Weights
from rteach.domains.mixed import Range

INPUTS, WIDTH, OUTPUTS, BATCH, SCORED, POINTS = 16, 48, 10, 64, 256, 8192
_DEEPEST, _FEATURES, _CLUSTERS = 4, 32, 30


def _attending(x: jax.Array) -> jax.Array:
    """Units weigh their neighbours by a softmax. As in attention, large weights saturate it."""
    return WIDTH**0.5 * jax.nn.softmax(x) * jnp.roll(x, 1, axis=1)


_ACTIVATIONS = (jax.nn.relu, jax.nn.relu, jnp.tanh, jax.nn.hard_silu, _attending)


def between(low: float, high: float, share: jax.Array) -> jax.Array:
    """A number that is uniform in its logarithm, if `share` is uniform from 0 to 1."""
    return Range(low, high, logarithmic=True).at(share)


class Data(NamedTuple):
    """Examples are made from fixed Gaussian points, which all problems share."""

    examples: jax.Array  # The first of the points that a student trains on.
    latent: jax.Array  # [inputs] which coordinates of a point count
    centres: jax.Array  # [clusters, inputs]
    mixing: jax.Array  # [inputs, inputs]
    offset: jax.Array  # [inputs]
    projection: jax.Array  # [inputs, features]
    readout: jax.Array  # [features, outputs]
    outputs: jax.Array
    is_clustered: jax.Array
    is_parity: jax.Array  # of the signs of two or three coordinates, which starts with a plateau
    is_regression: jax.Array
    noise: jax.Array

    @classmethod
    def drawn(cls, key: jax.Array) -> Self:
        keys = jax.random.split(key, 7)
        u, normal = iter(jax.random.uniform(keys[0], (14,))), jax.random.normal
        dimensions = between(2, INPUTS + 1, next(u) ** 0.7).astype(int)
        latent = jnp.arange(INPUTS) < dimensions
        spreads = jnp.exp(next(u) * normal(keys[1], (INPUTS, 1))) * latent[:, None]
        scale = between(0.3, 3, next(u)) / jnp.sqrt(jnp.sum(spreads**2))
        is_regression, is_parity = next(u) < 0.22, next(u) < 0.15
        return cls(
            examples=between(100, POINTS, next(u)).astype(int),
            latent=latent,
            centres=normal(keys[2], (_CLUSTERS, INPUTS)) * between(3, 8, next(u)) / dimensions**0.5,
            mixing=scale * spreads * normal(keys[3], (INPUTS, INPUTS)),
            offset=normal(keys[4], (INPUTS,)) * next(u) ** 3,
            projection=normal(keys[5], (INPUTS, _FEATURES))
            * between(0.3, 2, next(u))
            / dimensions**0.5,
            readout=normal(keys[6], (_FEATURES, OUTPUTS)) * between(0.15, 0.5, next(u)),
            outputs=between(2, OUTPUTS + 1, next(u)).astype(int) - is_regression,
            is_clustered=(next(u) < 0.4) & ~is_regression,
            is_parity=is_parity,
            is_regression=is_regression,
            noise=next(u) ** 3 * 0.8,
        )

    def at(self, points: jax.Array, rows: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Inputs and targets. A class is one-hot."""
        latent, noise = points[rows, :INPUTS], points[rows, INPUTS:]
        latent, cluster = latent * self.latent, rows % (3 * self.outputs)
        values = jnp.sin(latent @ self.projection + jnp.arange(_FEATURES)) @ self.readout
        values += self.noise * noise
        best = jnp.where(jnp.arange(OUTPUTS) < self.outputs, values, -jnp.inf).argmax(axis=1)
        best = jnp.where(
            self.is_parity,
            (latent[:, :3] < 0).sum(axis=1, where=jnp.arange(3) < 2 + self.outputs % 2) % 2,
            best,
        )
        classes = jnp.where(self.is_clustered, cluster % self.outputs, best)
        latent = jnp.where(self.is_clustered, (latent + self.centres[cluster]) / 2, latent)
        targets = jnp.where(self.is_regression, values, jax.nn.one_hot(classes, OUTPUTS))
        return latent @ self.mixing + self.offset, targets

    def losses(self, outputs: jax.Array, targets: jax.Array) -> jax.Array:
        used = jnp.arange(OUTPUTS) < self.outputs
        surprise = optax.softmax_cross_entropy(jnp.where(used, outputs, -1e9), targets)
        squared = jnp.square(outputs - targets).mean(axis=1, where=used)
        return jnp.where(self.is_regression, squared, surprise)

    def shortfall(self, outputs: jax.Array, targets: jax.Array) -> jax.Array:
        """What a user wants low: the loss or, for classes, its geometric mean with the error."""
        guesses = jnp.where(jnp.arange(OUTPUTS) < self.outputs, outputs, -jnp.inf).argmax(axis=1)
        error = jnp.mean(guesses != targets.argmax(axis=1)) + 0.01
        loss = self.losses(outputs, targets).mean()
        return jnp.where(self.is_regression, loss, jnp.sqrt(error * (loss + 0.01)))


class Network(NamedTuple):
    depth: jax.Array  # hidden layers
    width: jax.Array
    activation: jax.Array
    is_residual: jax.Array  # with normalised layers
    gain: jax.Array  # of the first weights
    has_blank_head: jax.Array  # Its last layer starts at 0.

    @classmethod
    def drawn(cls, key: jax.Array) -> Self:
        depth, width, activation, residual, gain, blank = jax.random.uniform(key, (6,))
        return cls(
            jnp.array([0, 1, 1, 1, 2, 2, 2, 3, 3, _DEEPEST])[(10 * depth).astype(int)],
            between(8, WIDTH + 1, width**0.5).astype(int),
            (activation * len(_ACTIVATIONS)).astype(int),
            residual < 0.35,
            between(0.5, 1.5, gain),
            blank < 0.2,
        )

    def init(self, key: jax.Array) -> Weights:
        sizes = [INPUTS, *[WIDTH] * _DEEPEST, OUTPUTS]
        fans: list = [
            INPUTS,
            *[self.width] * (_DEEPEST - 1),
            jnp.where(self.depth, self.width, INPUTS),
        ]
        layers = zip(jax.random.split(key, len(fans)), sizes, sizes[1:], fans, strict=False)
        *hidden, (head, bias) = [
            (jax.random.normal(key, (rows, columns)) * self.gain / fan**0.5, jnp.zeros(columns))
            for key, rows, columns, fan in layers
        ]
        return [*hidden, (head * ~self.has_blank_head, bias)]

    def apply(self, depth: int, weights: Weights, x: jax.Array) -> jax.Array:
        """`depth` is its own as a Python number, so that unused layers cost nothing."""
        used = jnp.arange(WIDTH) < self.width
        for place, (kernel, bias) in enumerate(weights[:depth]):
            y = x @ kernel + bias
            normalised = y * jax.lax.rsqrt(jnp.mean(y**2, 1, keepdims=True, where=used) + 1e-5)
            y = jnp.where(self.is_residual, normalised, y)
            y = used * jax.lax.select_n(self.activation, *(f(y) for f in _ACTIVATIONS))
            x = y + self.is_residual * x if place else y
        kernel, bias = weights[-1]
        return x @ kernel[: x.shape[1]] + bias


class Optimiser(NamedTuple):
    """SGD, momentum, Adam, RMSProp, Adagrad or signed momentum, all from Adam's two moments."""

    momentum: jax.Array
    decay: jax.Array  # of the second moment
    is_adaptive: jax.Array
    is_corrected: jax.Array
    is_summed: jax.Array  # as Adagrad
    is_signed: jax.Array
    batch: jax.Array

    @classmethod
    def drawn(cls, key: jax.Array) -> Self:
        momentum, decay, adaptive, corrected, odd, batch = jax.random.uniform(key, (6,))
        is_adaptive = adaptive < 0.65
        has_momentum = momentum < jnp.where(is_adaptive, 0.7, 0.5)
        return cls(
            jnp.where(has_momentum, 0.9, 0.0),
            1 - between(0.001, 0.1, decay**2),
            is_adaptive,
            has_momentum | (corrected < 0.5),
            is_adaptive & ~has_momentum & (odd < 0.35),
            is_adaptive & has_momentum & (odd < 0.12),
            between(6, BATCH + 1, batch**0.6).astype(int),
        )

    @property
    def moments(self) -> optax.GradientTransformation:
        return optax.scale_by_adam(self.momentum, self.decay)

    @property
    def usual_rate(self) -> jax.Array:
        return jnp.where(
            self.is_adaptive, 0.02 + 0.1 * self.is_summed, 0.4 * (1 - self.momentum) ** 0.7
        )

    def direction(self, gradient: Weights, state: optax.OptState) -> tuple[Weights, optax.OptState]:
        adaptive, state = self.moments.update(gradient, state)
        excess = jnp.where(self.is_corrected, 1, jax.lax.rsqrt(1 - self.decay**state.count))
        excess = jnp.where(self.is_summed, state.count**-0.5, excess)

        def choose(adaptive: jax.Array, mean: jax.Array) -> jax.Array:
            adaptive = jnp.where(self.is_signed, jnp.sign(mean), excess * adaptive)
            return jnp.where(self.is_adaptive, adaptive, mean / (1 - self.momentum))

        return jax.tree.map(choose, adaptive, state.mu), state


class Problem(NamedTuple):
    data: Data
    network: Network
    optimiser: Optimiser
    scored: tuple[jax.Array, jax.Array]

    @classmethod
    def numbered(cls, number: jax.Array, points: jax.Array) -> Self:
        keys = jax.random.split(jax.random.key(number), 3)
        data = Data.drawn(keys[0])
        scored = data.at(points, jnp.arange(SCORED) % data.examples)
        return cls(data, Network.drawn(keys[1]), Optimiser.drawn(keys[2]), scored)

    def init(self, key: jax.Array) -> tuple[Weights, optax.OptState]:
        weights = self.network.init(key)
        return weights, self.optimiser.moments.init(weights)

    def step(self, student: tuple, rate: jax.Array, points: jax.Array, key: jax.Array) -> tuple:
        inputs, targets = self.data.at(
            points, (jax.random.uniform(key, (BATCH,)) * self.data.examples).astype(int)
        )

        def loss(depth: int, weights: Weights) -> jax.Array:
            losses = self.data.losses(self.network.apply(depth, weights, inputs), targets)
            return losses.mean(where=jnp.arange(BATCH) < self.optimiser.batch)

        weights, state = student
        gradients = [jax.grad(partial(loss, depth)) for depth in range(_DEEPEST + 1)]
        gradient = jax.lax.switch(self.network.depth, gradients, weights)
        direction, state = self.optimiser.direction(gradient, state)
        return optax.tree.add_scale(weights, -rate, direction), state

    def measure(self, student: tuple) -> tuple[jax.Array, jax.Array]:
        """Each scored example's loss, and the shortfall on them all."""
        inputs, targets = self.scored
        forward = [partial(self.network.apply, depth) for depth in range(_DEEPEST + 1)]
        outputs = jax.lax.switch(self.network.depth, forward, student[0], inputs)
        return self.data.losses(outputs, targets), self.data.shortfall(outputs, targets)
