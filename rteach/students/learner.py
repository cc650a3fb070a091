"""What the reinforcement-learning students have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct

from rteach.process import Behavior, Codebooks, View


class Step(NamedTuple):
    observation: jax.Array
    action: jax.Array
    reward: jax.Array
    next_observation: jax.Array  # of the same episode, even if it has just ended
    terminated: jax.Array
    ended: jax.Array  # terminated or truncated
    success: jax.Array  # the environment's `info["is_success"]`, if it has one


class Episodes(NamedTuple):
    returns: jax.Array
    successes: jax.Array  # on the last step
    steps: Step  # [horizon, episodes]
    inside: jax.Array  # [horizon, episodes] the steps that belong to each episode


class Appraisal(NamedTuple):
    """A student's outputs in a form that every student shares."""

    confidence: jax.Array  # from 0, for no preference among actions, to 1
    value: jax.Array


Position = tuple[jax.Array, Any]  # an observation and the environment's state
Policy = Callable[[jax.Array, Any], jax.Array]  # from an observation and noise to an action


class Learner(struct.PyTreeNode, ABC):
    """An algorithm that learns in a gymnax environment. A task is a set of its parameters."""

    env: Any = struct.field(pytree_node=False)
    horizon: int = struct.field(pytree_node=False)
    """No episode of any task has more steps than this."""
    settings: Any
    """With at least `discount` and `score_episodes`."""

    @abstractmethod
    def init(self, key: jax.Array) -> Any: ...

    @abstractmethod
    def train(self, student: Any, task: Any, key: jax.Array) -> Any: ...

    @abstractmethod
    def attempts(self, student: Any, task: Any, episodes: int, key: jax.Array) -> Episodes:
        """Episodes under the policy by which the student is scored."""

    @abstractmethod
    def appraise(self, student: Any, observations: jax.Array) -> Appraisal: ...

    @abstractmethod
    def behavior(self, student: Any, view: View, key: jax.Array) -> Behavior: ...

    @abstractmethod
    def parameters(self, student: Any) -> Any: ...

    def score(self, student: Any, task: Any, key: jax.Array) -> jax.Array:
        return self.measure(self.attempts(student, task, self.settings.score_episodes, key))

    def measure(self, episodes: Episodes) -> jax.Array:
        return episodes.returns.mean()

    def mean_error(self, student: Any, episodes: Episodes) -> jax.Array:
        """The mean absolute TD error."""
        steps = episodes.steps
        now, later = (
            jax.vmap(self.appraise, (None, 0))(student, seen).value
            for seen in (steps.observation, steps.next_observation)
        )
        future = jnp.where(steps.terminated, 0.0, self.settings.discount * later)
        return jnp.abs(steps.reward + future - now).mean(where=episodes.inside)

    def codebooks(self, view: View) -> Codebooks:
        return Codebooks()

    def blank_observations(self, count: int) -> jax.Array:
        one, _ = jax.eval_shape(self.env.reset, jax.random.key(0))
        return jnp.zeros((count, *one.shape), one.dtype)

    def in_environment(self, action: jax.Array, task: Any) -> jax.Array:
        """The policy's action as the environment takes it."""
        return action

    def step(
        self, position: Position, action: jax.Array, task: Any, key: jax.Array
    ) -> tuple[Position, Step]:
        """One step in the environment, which starts a new episode after the end of one."""
        taken = self.in_environment(action, task)
        *onward, reward, terminated, truncated, info = self.env.step(key, position[1], taken, task)
        return tuple(onward), Step(
            position[0],
            action,
            jnp.reshape(reward, ()),
            info["final_observation"],
            terminated,
            terminated | truncated,
            info.get("is_success", False),
        )

    def play(
        self, policy: Policy, positions: Position, noise: Any, task: Any, key: jax.Array
    ) -> tuple[Position, Step]:
        """Follow a policy in several environments. Noise and steps are `[time, environments]`.

        Noise is drawn beforehand, in bulk, which is much faster than a little at each step.
        """

        def one(position: Position, noise: Any, key: jax.Array) -> tuple[Position, Step]:
            return self.step(position, policy(position[0], noise), task, key)

        keys = jax.random.split(key, jax.tree.leaves(noise)[0].shape[:2])
        return jax.lax.scan(lambda at, each: jax.vmap(one)(at, *each), positions, (noise, keys))

    def reset(self, environments: int, task: Any, key: jax.Array) -> Position:
        return jax.vmap(self.env.reset, (0, None))(jax.random.split(key, environments), task)

    def episodes(self, policy: Policy, noise: Any, task: Any, key: jax.Array) -> Episodes:
        """One episode in each environment; `noise` is `[horizon, episodes]`."""
        reset_key, play_key = jax.random.split(key)
        positions = self.reset(noise.shape[1], task, reset_key)
        _, steps = self.play(policy, positions, noise, task, play_key)
        time = jnp.arange(self.horizon)[:, None]
        last = jnp.where(steps.ended, time, self.horizon - 1).min(axis=0)
        return Episodes(
            jnp.sum(steps.reward, axis=0, where=time <= last),
            (steps.success & (time == last)).any(axis=0),
            steps,
            time <= last,
        )


def listed(mask: jax.Array) -> jax.Array:
    """The indices of the true entries, then zeros."""
    slots = jnp.where(mask, jnp.cumsum(mask) - 1, len(mask))
    return jnp.zeros_like(slots).at[slots].set(jnp.arange(len(mask)))


def draw_met(met: jax.Array, view: View, key: jax.Array) -> jax.Array:
    """Indices of true entries, evenly spaced or with replacement; 0 if there are none."""
    count = met.sum()
    if view.sharp:
        ranks = (jnp.arange(view.pairs) + jax.random.uniform(key)) * count / view.pairs
        return listed(met)[ranks.astype(jnp.int32)]
    return listed(met)[jax.random.randint(key, (view.pairs,), 0, count)]
