"""The teacher's Q-networks."""

from typing import Self

import flax.linen as nn
import jax
import jax.numpy as jnp

from rteach.aliases import PyTree
from rteach.batching import merge_axes
from rteach.layers import Layer, product
from rteach.mdp.observations import MiniState
from rteach.mdp.trials import TaskStates
from rteach.process import Behavior, Codebooks
from rteach.teachers.pooling import POOLS, Pooling, Side
from rteach.teachers.settings import TeacherSettings


class Embedder(nn.Module):
    """The parametric-behavior embedder: a set of input-output pairs to one vector."""

    width: int
    pooling: Pooling = "max"

    @nn.compact
    def __call__(self, sets: Behavior, codebooks: Codebooks) -> jax.Array:
        joint, bias = Layer(2 * self.width, name="joint")(2 * self.width)

        def side(name: str, items: jax.Array, codebook: jax.Array | None, rows: jax.Array) -> Side:
            features = (items if codebook is None else codebook).shape[-1]
            return Side(*Layer(self.width, name=name)(features), rows, codebook)

        inputs, outputs = map(side, Behavior._fields, sets, codebooks, jnp.split(joint, 2))
        return POOLS[self.pooling]((inputs, outputs), bias, sets)


class QNetwork(nn.Module):
    """Action values from a batch of states."""

    actions: int
    width: int
    layer_norm: bool = False
    dueling: bool = False
    pooling: Pooling = "max"
    target: int = 0

    @classmethod
    def of(cls, settings: TeacherSettings, actions: int, target: int) -> Self:
        shape = settings.width, settings.layer_norm, settings.dueling, settings.pooling
        return cls(actions, *shape, target)

    @nn.compact
    def __call__(self, states: MiniState | TaskStates | jax.Array, codebooks: Codebooks) -> PyTree:
        def linear(x: jax.Array, width: int = 2 * self.width) -> jax.Array:
            kernel, bias = Layer(width)(x.shape[-1])
            return product(x, kernel) + bias

        def normalise(x: jax.Array) -> jax.Array:
            return nn.LayerNorm()(x) if self.layer_norm else x

        embed = Embedder(self.width, self.pooling, name="embedder")
        if isinstance(states, TaskStates):
            # Every layer treats the tasks alike, so their number and order do not matter.
            x = states.features
            if states.behavior is not None:
                embedding = embed(merge_axes(states.behavior), codebooks)
                x = jnp.dstack([embedding.reshape(*x.shape[:2], -1), x])
            tasks = nn.relu(normalise(linear(x)))
            overall = [tasks.mean(axis=1), _largest(tasks), tasks[:, self.target], states.context]
            self.sow("intermediates", "embedding", jnp.hstack(overall[:-1]))
            x = linear(tasks[:, : self.actions]) + linear(jnp.hstack(overall))[:, None]
            x = nn.relu(normalise(x))
            values = linear(x, 1)[..., 0]
            return duel(linear(x.mean(axis=1), 1), values) if self.dueling else values

        if isinstance(states, MiniState):
            embedding = normalise(embed(states.behavior, codebooks))
            x = jnp.hstack([embedding, states.context])
        else:
            x = embedding = normalise(nn.relu(linear(states)))
        self.sow("intermediates", "embedding", embedding)
        x = nn.relu(normalise(linear(x)))
        if not self.dueling:
            return linear(x, self.actions)
        advantages = nn.Dense(self.actions, kernel_init=nn.initializers.zeros)(x)
        return duel(linear(x, 1), advantages)


def _largest(tasks: jax.Array) -> jax.Array:
    """`tasks.max(axis=1)`, whose own gradient divides by the number of entries equal to the result.

    XLA may compute the entries twice and round them differently, and that number is then 0.
    """
    is_largest = jax.nn.one_hot(tasks.argmax(axis=1), tasks.shape[1], dtype=bool, axis=1)
    return tasks.sum(axis=1, where=is_largest)


def duel(value: jax.Array, advantages: jax.Array) -> jax.Array:
    """Q-values from a state's value and each action's advantage."""
    return value + advantages - advantages.mean(axis=1, keepdims=True)
