"""Students' networks. Any flax module with the same inputs and outputs will do."""

from functools import reduce
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from rteach.layers import Layer


def _unit_norm(key: jax.Array, shape: tuple[int, int], dtype: jnp.dtype) -> jax.Array:
    kernel = jax.random.normal(key, shape, dtype)
    return kernel / jnp.linalg.norm(kernel, axis=0)


def _corners(grids: jax.Array, stride: int) -> list[jax.Array]:
    """The four cells of every 2x2 window."""
    _, width, height, _ = grids.shape
    return [
        grids[:, x : width - 1 + x : stride, y : height - 1 + y : stride]
        for x in (0, 1)
        for y in (0, 1)
    ]


def _larger(a: jax.Array, b: jax.Array) -> jax.Array:
    """As `jnp.maximum`, but a tie's whole gradient goes to `a`, which takes fewer kernels."""
    return jnp.where(a >= b, a, b)


class GridActorCritic(nn.Module):
    """Three 2x2 convolutions under an actor and a critic, for `[batch, x, y, channels]`."""

    actions: int
    hidden_layers: int = 1

    @nn.compact
    def __call__(self, grids: jax.Array) -> tuple[jax.Array, jax.Array]:
        # As matrix products, convolutions are fast on every back end, and under vmap.
        def convolve(grids: jax.Array, channels: int) -> jax.Array:
            windows = jnp.concatenate(_corners(grids, stride=1), axis=-1)
            kernel, bias = Layer(channels)(windows.shape[-1])
            rows = windows.reshape(-1, len(kernel)) @ kernel + bias
            return rows.reshape(*windows.shape[:-1], channels)

        def head(x: jax.Array, outputs: int) -> jax.Array:
            for _ in range(self.hidden_layers):
                x = nn.tanh(nn.Dense(64, kernel_init=_unit_norm)(x))
            return nn.Dense(outputs, kernel_init=_unit_norm)(x)

        # The maximum and the ReLU commute, and pooling first leaves a quarter as many to rectify.
        pooled = nn.relu(reduce(_larger, _corners(convolve(grids, 16), stride=2)))
        features = nn.relu(convolve(nn.relu(convolve(pooled, 32)), 64)).reshape(len(grids), -1)
        return head(features, self.actions), head(features, 1)[:, 0]


class MLP(nn.Module):
    """ReLU layers with Xavier's start."""

    hidden: tuple[int, ...]
    outputs: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        xavier = nn.initializers.xavier_uniform()
        for width in self.hidden:
            x = nn.relu(nn.Dense(width, kernel_init=xavier)(x))
        return nn.Dense(self.outputs, kernel_init=xavier)(x)


class ActorCritic(nn.Module):
    """Two tanh networks on a flattened observation, for discrete or continuous actions."""

    actions: int
    continuous: bool
    hidden: tuple[int, ...] = (64, 64)

    @nn.compact
    def __call__(self, observations: jax.Array) -> tuple[Any, jax.Array]:
        def head(outputs: int, scale: float) -> jax.Array:
            x = observations.reshape(len(observations), -1)
            for width in self.hidden:
                x = nn.tanh(nn.Dense(width, kernel_init=_unit_norm)(x))
            return scale * nn.Dense(outputs, kernel_init=_unit_norm)(x)

        policy, value = head(self.actions, 0.3), head(1, 1.0)[:, 0]
        if not self.continuous:
            return policy, value
        log_std = self.param("log_std", nn.initializers.zeros, (self.actions,))
        return (policy, jnp.broadcast_to(log_std, policy.shape)), value
