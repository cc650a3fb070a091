"""What a teacher sees if it tries the student on tasks that it does not practise."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from rteach.mdp.life import Life
from rteach.mdp.states import context
from rteach.process import Behavior, Process, Trial, score_unit


def _trial(process: Process, life: Life, task: Any, episodes: int, pairs: int, key: Any) -> Trial:
    trial = process.trial(life.student, task, episodes, pairs, key)
    assert trial
    return trial


def _trials(process: Process, life: Life, episodes: int, pairs: int, key: jax.Array) -> Trial:
    """Of every task and the target. One key serves all, so that luck favours none."""
    tasks = jnp.arange(max(len(process.actions), process.target + 1))
    return jax.vmap(lambda task: _trial(process, life, task, episodes, pairs, key))(tasks)


@dataclass(frozen=True)
class Successes:
    """The student's success rate on every task."""

    episodes: int

    def __call__(self, process: Process, life: Life, key: jax.Array) -> jax.Array:
        return _trials(process, life, self.episodes, 1, key).success[: len(process.actions)]


@dataclass(frozen=True)
class Surprise:
    """The student's error on the task that it has just practised."""

    episodes: int

    def __call__(self, process: Process, life: Life, key: jax.Array) -> jax.Array:
        return _trial(process, life, jnp.maximum(life.action, 0), self.episodes, 1, key).error


class History(NamedTuple):
    """Of each task, in this life."""

    score: jax.Array
    practised: jax.Array  # iterations
    target_gain: jax.Array  # in its last iteration


class TaskStates(NamedTuple):
    behavior: Behavior  # [tasks, pairs, features]
    history: History  # [tasks]
    features: jax.Array  # [tasks, features]
    context: jax.Array  # [features]


@dataclass(frozen=True)
class Tasks:
    """For each task: what it is, how the student behaves and scores there, and its history."""

    episodes: int
    pairs: int
    with_age: bool

    def __call__(self, process: Process, life: Life, key: jax.Array) -> TaskStates:
        trials = _trials(process, life, self.episodes, self.pairs, key)
        tasks, unit = jnp.arange(len(trials.score)), score_unit(process.threshold)
        score, is_last = (trials.score - process.threshold) / unit, tasks == life.action
        before = History(score, jnp.zeros_like(score), jnp.zeros_like(score))
        if life.observation is not None:
            before = life.observation.history
        gain = jnp.where(is_last, life.target_gain / unit, before.target_gain)
        features = [
            jnp.arcsinh(2 * score + 1),
            jnp.arcsinh(4 * (score - before.score)),
            # One success in many, or one failure, says far more than its size.
            jnp.log(trials.success + 0.01) / 2 + 1,
            jnp.log(1.01 - trials.success) / 2 + 1,
            is_last,
            tasks == process.target,
            jnp.log1p(before.practised + is_last),
            jnp.arcsinh(10 * gain),
        ]
        described = jax.vmap(process.description, (None, 0))(life.student, tasks)
        return TaskStates(
            trials.behavior,
            History(score, before.practised + is_last, gain),
            jnp.column_stack([*features, described]),
            context(process, life, self.with_age),
        )
