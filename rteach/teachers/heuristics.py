"""Teachers that follow a published rule, and adapt only within each student's life."""

from abc import abstractmethod
from typing import Annotated, Any

import jax
import jax.numpy as jnp
from flax import struct
from pydantic import Field

from rteach.batching import select
from rteach.mdp.mdp import Transition
from rteach.settings import Count, Positive, Settings, Share
from rteach.teachers.teacher import Teacher, TeacherState


class Heuristic(Teacher):
    """A rule for one student: what to remember, and the chance that it gives each action."""

    settings: Any
    actions: int = struct.field(pytree_node=False)
    iterations: int = struct.field(pytree_node=False)

    def blank(self) -> Any:
        return None

    @abstractmethod
    def chances(self, memory: Any, observation: Any) -> jax.Array: ...

    def remember(self, memory: Any, step: Transition) -> Any:
        return memory

    def init(self, observations: Any, key: jax.Array) -> TeacherState:
        return TeacherState(memory=jax.vmap(lambda _: self.blank())(observations))

    def act(self, state: TeacherState, observations: Any, key: jax.Array) -> jax.Array:
        chances = jax.vmap(self.chances)(state.memory, observations)
        return jax.random.categorical(key, jnp.log(chances))

    def update(
        self, state: TeacherState, step: Transition, spent: jax.Array, key: jax.Array
    ) -> TeacherState:
        def remember(memory: Any, step: Transition) -> Any:
            return select(step.first, memory, self.remember(memory, step))

        return TeacherState(memory=jax.vmap(remember)(state.memory, step))


def _shares(weights: jax.Array) -> jax.Array:
    """In proportion to `weights`; uniform if all are zero."""
    return jnp.where(weights.any(), weights / weights.sum(), 1 / len(weights))


def _mixed(chances: jax.Array, others: Any, share: Any) -> jax.Array:
    return (1 - share) * chances + share * others


class TSCLSettings(Settings):
    window: Annotated[int, Field(ge=2, le=10_000)] = 10
    """A task's latest scores that its slope is fitted to."""
    epsilon: Share = 0.1
    """The share of random actions."""


class TSCL(Heuristic):
    """The task whose score changes fastest: the Window rule of Matiisen et al. (2017)."""

    settings: TSCLSettings

    def blank(self) -> jax.Array:
        return jnp.full((self.actions, self.settings.window), jnp.nan)

    def chances(self, memory: jax.Array, observation: Any) -> jax.Array:
        times = jnp.where(jnp.isnan(memory), jnp.nan, jnp.arange(memory.shape[1]))
        times -= jnp.nanmean(times, axis=1, keepdims=True)
        rises = memory - memory[:, -1:]  # so that equal scores give a slope of exactly 0
        slopes = abs(jnp.nansum(times * rises, axis=1) / jnp.nansum(times**2, axis=1))
        values = jnp.where(jnp.isnan(memory[:, -2]), jnp.inf, slopes)
        return _mixed(_shares(values == values.max()), 1 / self.actions, self.settings.epsilon)

    def remember(self, memory: jax.Array, step: Transition) -> jax.Array:
        latest = jnp.append(memory[step.action, 1:], step.next_observation)
        return memory.at[step.action].set(latest)


class Exp3SSettings(Settings):
    learning_rate: Positive = 0.3
    """The step size of the weights."""
    epsilon: Share = 0.05
    """The share of random actions."""


class Exp3S(Heuristic):
    """A bandit that is paid each task's progress, rescaled as by Graves et al. (2017)."""

    settings: Exp3SSettings

    def blank(self) -> tuple[jax.Array, jax.Array]:
        return jnp.full(self.actions, 1 / self.actions), jnp.full(self.iterations, jnp.nan)

    def chances(self, memory: Any, observation: Any) -> jax.Array:
        return _mixed(memory[0], 1 / self.actions, self.settings.epsilon)

    def remember(self, memory: Any, step: Transition) -> tuple[jax.Array, jax.Array]:
        weights, rewards = memory[0], jnp.append(memory[1][1:], step.reward)
        low, high = jnp.nanquantile(rewards, jnp.array([0.2, 0.8]))
        between = 2 * (step.reward.clip(low, high) - low) / (high - low) - 1
        scaled = jnp.where(high > low, between, jnp.sign(step.reward - low))
        gain = self.settings.learning_rate * scaled / self.chances(memory, None)[step.action]
        weights = jax.nn.softmax(jnp.log(weights).at[step.action].add(gain))
        others = (1 - weights) / max(1, self.actions - 1)
        return _mixed(weights, others, 1 / (1 + jnp.isfinite(rewards).sum())), rewards


class LearnabilitySettings(Settings):
    episodes: Count = 16
    """Episodes on each task, at each step, that give its success rate."""
    power: Positive = 1.0
    """Chances are in proportion to p(1 - p) to this power; a high one is greedy."""


class Learnability(Heuristic):
    """Tasks that the student sometimes solves (Rutherford et al. 2024)."""

    settings: LearnabilitySettings

    def chances(self, memory: None, observation: jax.Array) -> jax.Array:
        variances = _shares(observation * (1 - observation))
        return _shares((variances / variances.max()) ** self.settings.power)


class PLRSettings(Settings):
    episodes: Count = 16
    """Episodes on the task just practised that give its error."""
    temperature: Positive = 0.3
    """Chances are in proportion to 1 / rank, to the power of 1 / this."""
    staleness: Share = 0.3
    """The share of chance given to tasks by the time since their last use."""


class PLR(Heuristic):
    """Tasks with large errors, and stale ones (Jiang et al. 2021). Untried tasks rank first."""

    settings: PLRSettings

    def blank(self) -> tuple[jax.Array, jax.Array]:
        return jnp.full(self.actions, jnp.inf), jnp.zeros(self.actions)

    def chances(self, memory: Any, observation: Any) -> jax.Array:
        errors, staleness = memory
        ranks = 1 + (errors > errors[:, None]).sum(axis=1)
        by_rank = _shares(ranks ** (-1 / self.settings.temperature))
        return _mixed(by_rank, _shares(staleness), self.settings.staleness)

    def remember(self, memory: Any, step: Transition) -> tuple[jax.Array, jax.Array]:
        errors, staleness = memory
        errors = errors.at[step.action].set(step.next_observation)
        return errors, (staleness + 1).at[step.action].set(0)
