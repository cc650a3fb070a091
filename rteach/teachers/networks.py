"""The teacher's Q-networks."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from rteach.layers import Layer
from rteach.mdp.states import MiniState
from rteach.process import Behavior, Codebooks
from rteach.teachers.pooling import POOLS, Pooling, Side


class Embedder(nn.Module):
    """The parametric-behavior embedder: a set of input-output pairs to one vector."""

    width: int
    pooling: Pooling = "max"

    @nn.compact
    def __call__(self, sets: Behavior, codebooks: Codebooks) -> jax.Array:
        joint, bias = Layer(2 * self.width, name="joint")(2 * self.width)

        def side(name: str, items: jax.Array, codebook: Any, rows: jax.Array) -> Side:
            features = (items if codebook is None else codebook).shape[-1]
            return Side(*Layer(self.width, name=name)(features), rows, codebook)

        inputs, outputs = map(side, Behavior._fields, sets, codebooks, jnp.split(joint, 2))
        return POOLS[self.pooling]((inputs, outputs), bias, sets)


class QNetwork(nn.Module):
    """Action values from a batch of mini-states, or of flat states."""

    actions: int
    width: int
    layer_norm: bool = False
    dueling: bool = False
    pooling: Pooling = "max"

    @nn.compact
    def __call__(self, states: MiniState | jax.Array, codebooks: Codebooks) -> jax.Array:
        def linear(x: jax.Array, width: int) -> jax.Array:
            kernel, bias = Layer(width)(x.shape[-1])
            return x @ kernel + bias

        def normalise(x: jax.Array) -> jax.Array:
            return nn.LayerNorm()(x) if self.layer_norm else x

        if isinstance(states, MiniState):
            embedding = Embedder(self.width, self.pooling, name="embedder")(
                states.behavior, codebooks
            )
            x = jnp.hstack([normalise(embedding), states.context])
        else:
            x = normalise(nn.relu(linear(states, 2 * self.width)))
        x = nn.relu(normalise(linear(x, 2 * self.width)))
        if not self.dueling:
            return linear(x, self.actions)
        advantages = nn.Dense(self.actions, kernel_init=nn.initializers.zeros)(x)
        return linear(x, 1) + advantages - advantages.mean(axis=1, keepdims=True)
