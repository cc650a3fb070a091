"""A linear model of the gripper's motion, fitted to the simulated arm."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from rteach_envs.fetch.reach import START

_LOWEST = 0.418  # the gripper's height when its fingers touch the table


class Gripper(NamedTuple):
    position: jax.Array
    velocity: jax.Array


class LinearArm:
    def rest(self) -> Gripper:
        return Gripper(jnp.asarray(START), jnp.zeros(3))

    def move(self, state: Gripper, command: jax.Array) -> Gripper:
        position = state.position + 0.0304 * command + 0.10 * state.velocity
        velocity = 0.026 * command - 0.115 * state.velocity
        stopped = (position < _LOWEST) & (jnp.arange(3) == 2)
        return Gripper(jnp.where(stopped, _LOWEST, position), jnp.where(stopped, 0.0, velocity))
