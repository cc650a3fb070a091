"""Tabular Q-learning and SARSA, for environments whose observation is a state's number."""

from functools import reduce
from itertools import accumulate
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp

from rteach.process import Behavior, Codebooks, View
from rteach.settings import Count, Rate, Settings, Share
from rteach.students.learner import Appraisal, Episodes, Learner, draw_met

_NO_PLAN = -1
_TINY = 2.0**-40


class TabularSettings(Settings):
    algorithm: Literal["q-learning", "sarsa"] = "q-learning"
    """The update rule."""
    learning_rate: Rate = 0.5
    """The step size."""
    discount: Share = 0.99
    """The discount on later rewards."""
    epsilon: Share = 0.01
    """The share of random actions in training."""
    episodes: Count = 10
    """Training episodes in one iteration."""
    score_episodes: Count = 30
    """Greedy episodes in one score."""


class Table(NamedTuple):
    """A state's values are `scaled * _TINY**depth`, because a plain float cannot hold them.

    At a step size of 0.0001, those 25 moves from the goal start near 1e-100.
    """

    scaled: jax.Array  # [states, actions]
    depth: jax.Array  # [states] whole numbers; infinite while all of a state's values are 0
    met: jax.Array  # [states] acted in during training

    @property
    def values(self) -> jax.Array:
        return _rescaled(self.scaled, self.depth[..., None], 0)


class Tabular(Learner):
    settings: TabularSettings
    features: jax.Array
    """How each state appears to a teacher, `[states, features]`."""

    def init(self, key: jax.Array) -> Table:
        states = len(self.features)
        zeros = jnp.zeros((states, self.env.num_actions))
        return Table(zeros, jnp.full(states, jnp.inf, float), jnp.zeros(states, bool))

    def train(self, student: Table, task: Any, key: jax.Array) -> Table:
        """Episodes run end to end in one loop, which idles once the last has finished."""
        settings = self.settings
        sarsa, steps = settings.algorithm == "sarsa", settings.episodes * self.horizon
        noise_key, start_key, env_key = jax.random.split(key, 3)

        def act(values: jax.Array, noise: jax.Array) -> jax.Array:
            return _best(jnp.where(noise[0] < settings.epsilon, 0.0, values), noise[1])

        def learn(carry: Any, inputs: Any) -> tuple[Any, jax.Array]:
            (rows, position, planned, finished), (noise, key) = carry, inputs
            row = rows[position[0]]
            action = act(row[:-1], noise[0])
            if sarsa:
                action = jnp.where(planned == _NO_PLAN, action, planned)
            position, step = self.step(position, action, task, key)
            next_row = rows[step.next_observation]
            if sarsa:
                planned = act(next_row[:-1], noise[1])
                future, planned = next_row[planned], jnp.where(step.ended, _NO_PLAN, planned)
            else:
                future = reduce(jnp.maximum, next_row[:-1])
            future = jnp.where(step.terminated, 0.0, settings.discount * future)
            row = _learned(row, action, step.reward, future, next_row[-1], settings.learning_rate)
            # An index past the end of the table makes an update do nothing.
            state = jnp.where(finished < settings.episodes, step.observation, len(rows))
            return (rows.at[state].set(row), position, planned, finished + step.ended), state

        rows = jnp.column_stack([student.scaled, student.depth])
        start: Any = (rows, self.env.reset(start_key, task), _NO_PLAN, 0)
        noise = jax.random.uniform(noise_key, (steps, 1 + sarsa, 2))
        (rows, *_), trail = jax.lax.scan(learn, start, (noise, jax.random.split(env_key, steps)))
        return Table(rows[:, :-1], rows[:, -1], student.met.at[trail].set(True))

    def attempts(self, student: Table, task: Any, episodes: int, key: jax.Array) -> Episodes:
        def greedy(state: jax.Array, noise: jax.Array) -> jax.Array:
            return _best(student.scaled[state], noise)

        noise_key, env_key = jax.random.split(key)
        noise = jax.random.uniform(noise_key, (self.horizon, episodes))
        return self.episodes(greedy, noise, task, env_key)

    def appraise(self, student: Table, observations: jax.Array) -> Appraisal:
        values = student.scaled[observations].T
        best = reduce(jnp.maximum, values)
        worse = sum((value < best for value in values), jnp.int32(0))
        return Appraisal(
            worse / max(1, len(values) - 1), _rescaled(best, student.depth[observations], 0)
        )

    def behavior(self, student: Table, view: View, key: jax.Array) -> Behavior:
        states = draw_met(student.met, view, key)
        if view.outputs == "values":
            return Behavior(states, student.values[states])
        values = student.scaled[states]
        undecided = (values == values[:, :1]).all(axis=1)
        greedy = jax.vmap(_best, (0, None))(values, jnp.float32(0))
        return Behavior(states, jnp.where(undecided, self.env.num_actions, greedy))

    def codebooks(self, view: View) -> Codebooks:
        if view.outputs == "values":
            return Codebooks(self.features)
        one_hots = jnp.eye(self.env.num_actions)
        return Codebooks(self.features, jnp.vstack([one_hots, one_hots.mean(axis=0)]))

    def parameters(self, student: Table) -> jax.Array:
        return student.values


def _learned(
    row: jax.Array, action: Any, reward: Any, future: Any, future_depth: Any, rate: float
) -> jax.Array:
    """A state's scaled values and their depth, after a step towards `reward + future`."""
    sinks = abs(future) < _TINY
    future, future_depth = jnp.where(sinks, future / _TINY, future), future_depth + sinks
    depth = jnp.where(future == 0, row[-1], jnp.minimum(row[-1], future_depth))
    depth = jnp.where(reward == 0, depth, 0)
    target = reward + _rescaled(future, future_depth, depth)
    values, column = _rescaled(row, row[-1], depth), jnp.arange(len(row))
    values = jnp.where(column == action, values + rate * (target - values), values)
    return jnp.where(column == len(row) - 1, depth, values)


def _rescaled(scaled: jax.Array, depth: jax.Array, new_depth: Any) -> jax.Array:
    return scaled * jnp.where(depth == new_depth, 1, _TINY * (depth == new_depth + 1))


def _best(values: jax.Array, noise: jax.Array) -> jax.Array:
    """An action of the highest value; uniform `noise` breaks ties.

    Unrolled over the actions, it fuses into one kernel, where `argmax` and `cumsum` do not.
    """
    top = reduce(jnp.maximum, values)
    *ties_so_far, ties = accumulate((value == top).astype(jnp.int32) for value in values)
    return sum((count <= noise * ties for count in ties_so_far), jnp.int32(0))
