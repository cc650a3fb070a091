"""An off-policy student's replay, with running statistics of its observations."""

import jax
import jax.numpy as jnp
from flax import struct

from rteach.students.rollouts import Step

_SMALLEST_DEVIATION, _CLIP = 0.01, 5.0


class Experience(struct.PyTreeNode):
    steps: Step  # [capacity, ...], a ring
    count: jax.Array  # [] steps ever added
    mean: jax.Array
    variance: jax.Array

    @classmethod
    def empty(cls, observation: jax.Array, action: jax.Array, capacity: int) -> "Experience":
        no = jnp.bool_(False)
        one = Step(observation, action, jnp.float32(0), observation, no, no, no)
        steps = jax.tree.map(lambda x: jnp.zeros((capacity, *x.shape), x.dtype), one)
        return cls(steps, jnp.int32(0), jnp.zeros(observation.shape), jnp.ones(observation.shape))

    def add(self, steps: Step) -> "Experience":
        added, seen = len(steps.reward), steps.observation
        capacity = len(self.steps.reward)
        rows = (self.count + jnp.arange(added)) % capacity

        def store(stored: jax.Array, new: jax.Array) -> jax.Array:
            return stored.at[rows[-capacity:]].set(new[-capacity:], unique_indices=True)

        new, shift = added / (self.count + added), seen.mean(axis=0) - self.mean
        return Experience(
            jax.tree.map(store, self.steps, steps),
            self.count + added,
            self.mean + new * shift,
            (1 - new) * self.variance + new * seen.var(axis=0) + new * (1 - new) * shift**2,
        )

    def normalise(self, observation: jax.Array) -> jax.Array:
        deviation = jnp.maximum(jnp.sqrt(self.variance), _SMALLEST_DEVIATION)
        return jnp.clip((observation - self.mean) / deviation, -_CLIP, _CLIP)

    def sample(self, size: int, key: jax.Array) -> Step:
        """Uniformly with replacement; zeros while there is nothing."""
        rows = jax.random.randint(key, (size,), 0, jnp.minimum(self.count, len(self.steps.reward)))
        return jax.tree.map(lambda x: x[rows], self.steps)

    def normalised_sample(self, size: int, key: jax.Array) -> Step:
        drawn = self.sample(size, key)
        return drawn._replace(
            observation=self.normalise(drawn.observation),
            next_observation=self.normalise(drawn.next_observation),
        )
