"""What the reinforcement-learning students have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct

from rteach.process import Behavior, Codebooks, Outputs


class Learner(struct.PyTreeNode, ABC):
    """An algorithm that learns in a gymnax environment. A task is a set of its parameters."""

    env: Any = struct.field(pytree_node=False)
    horizon: int = struct.field(pytree_node=False)
    """No episode of any task has more steps than this."""

    @abstractmethod
    def init(self, key: jax.Array) -> Any: ...

    @abstractmethod
    def train(self, student: Any, task: Any, key: jax.Array) -> Any: ...

    @abstractmethod
    def score(self, student: Any, task: Any, key: jax.Array) -> jax.Array: ...

    @abstractmethod
    def behavior(self, student: Any, outputs: Outputs, pairs: int, key: jax.Array) -> Behavior: ...

    @abstractmethod
    def parameters(self, student: Any) -> Any: ...

    def codebooks(self, outputs: Outputs) -> Codebooks:
        return Codebooks()

    def mean_return(
        self,
        policy: Callable[[Any, jax.Array], jax.Array],
        task: Any,
        episodes: int,
        key: jax.Array,
    ) -> jax.Array:
        """The mean undiscounted return of `policy(observation, uniform noise)`."""
        noise_key, env_key = jax.random.split(key)

        def episode(noise: jax.Array, key: jax.Array) -> jax.Array:
            def step(carry: Any, inputs: Any) -> tuple[Any, None]:
                observation, state, total, over = carry
                noise, time = inputs
                observation, state, reward, terminated, _ = self.env.step_env(
                    jax.random.fold_in(key, time), state, policy(observation, noise), task
                )
                total += jnp.where(over, 0.0, reward)
                over |= terminated | self.env.is_truncated(state, task)
                return (observation, state, total, over), None

            start = (*self.env.reset_env(jax.random.fold_in(key, 0), task), 0.0, False)
            return jax.lax.scan(step, start, (noise, 1 + jnp.arange(self.horizon)))[0][2]

        noise = jax.random.uniform(noise_key, (self.horizon, episodes))
        return jax.vmap(episode, (1, 0))(noise, jax.random.split(env_key, episodes)).mean()


def draw_met(met: jax.Array, count: int, key: jax.Array) -> jax.Array:
    """Indices of true entries, uniformly with replacement. Index 0 stands in if there are none."""
    rank = jnp.cumsum(met)
    listed = jnp.zeros_like(rank).at[jnp.where(met, rank - 1, len(met))].set(jnp.arange(len(met)))
    return listed[jax.random.randint(key, (count,), 0, rank[-1])]
