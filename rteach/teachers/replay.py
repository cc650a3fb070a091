"""Replay that stores whole lives, and each observation once."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct

from rteach.mdp.mdp import Transition


class Batch(NamedTuple):
    """The target for `action` is `reward + discount * value(later_observation)`."""

    observation: Any
    action: jax.Array
    reward: jax.Array
    discount: jax.Array
    later_observation: Any


class Replay(struct.PyTreeNode):
    """Each student fills its own ring of lives; a new life replaces that student's oldest."""

    observations: Any  # [students, lives, iterations + 1, ...]
    actions: jax.Array  # [students, lives, iterations]
    rewards: jax.Array  # [students, lives, iterations]
    lengths: jax.Array  # [students, lives]
    terminated: jax.Array  # [students, lives]
    current: jax.Array  # [students] the life being written
    written: jax.Array  # [students] its steps so far
    added: jax.Array  # [] transitions ever added

    @classmethod
    def empty(cls, observations: Any, lives: int, iterations: int) -> "Replay":
        students = len(jax.tree.leaves(observations)[0])
        ring = (students, lives)
        return cls(
            observations=jax.tree.map(
                lambda x: jnp.zeros((*ring, iterations + 1, *x.shape[1:]), x.dtype), observations
            ),
            actions=jnp.zeros((*ring, iterations), jnp.int32),
            rewards=jnp.zeros((*ring, iterations)),
            lengths=jnp.zeros(ring, jnp.int32),
            terminated=jnp.zeros(ring, bool),
            current=jnp.zeros(students, jnp.int32),
            written=jnp.zeros(students, jnp.int32),
            added=jnp.uint32(0),
        )

    def add(self, step: Transition) -> "Replay":
        """Append one transition to each student's life."""
        life, time = (jnp.arange(len(self.current)), self.current), self.written

        def store(stored: jax.Array, before: jax.Array, after: jax.Array) -> jax.Array:
            return stored.at[*life, time].set(before).at[*life, time + 1].set(after)

        return Replay(
            jax.tree.map(store, self.observations, step.observation, step.next_observation),
            self.actions.at[*life, time].set(step.action),
            self.rewards.at[*life, time].set(step.reward),
            self.lengths.at[life].set(time + 1),
            self.terminated.at[life].set(step.terminated),
            current=(self.current + step.ended) % self.lengths.shape[1],
            written=jnp.where(step.ended, 0, time + 1),
            added=self.added + len(time),
        )

    def sample(self, size: int, steps: int, discount: float, key: jax.Array) -> Batch:
        """Uniform transitions, each with its next `steps` rewards or as many as its life has."""
        ends = jnp.cumsum(self.lengths.ravel())
        drawn = jax.random.randint(key, (size,), 0, ends[-1])
        flat = jnp.searchsorted(ends, drawn, side="right", method="scan_unrolled")
        student, ring = jnp.divmod(flat, self.lengths.shape[1])
        length, left = self.lengths[student, ring], ends[flat] - drawn
        time, taken, ahead = length - left, jnp.minimum(steps, left), jnp.arange(steps)

        rewards = self.rewards[student[:, None], ring[:, None], time[:, None] + ahead]
        final = self.terminated[student, ring] & (taken == left)
        return Batch(
            jax.tree.map(lambda x: x[student, ring, time], self.observations),
            self.actions[student, ring, time],
            jnp.where(ahead < taken[:, None], rewards * discount**ahead, 0.0).sum(axis=1),
            jnp.where(final, 0.0, discount**taken),
            jax.tree.map(lambda x: x[student, ring, time + taken], self.observations),
        )
