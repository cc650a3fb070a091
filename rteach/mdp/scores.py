"""A view of a student that is the same in every domain: how its scores on the tasks have moved."""

from typing import NamedTuple, override

import jax
import jax.numpy as jnp

from rteach.aliases import Observation, Student
from rteach.batching import select
from rteach.mdp.episode import EpisodeState
from rteach.mdp.observations import Observer
from rteach.mdp.trials import TaskStates, renewed_tasks
from rteach.process import Probe, Process

_OLDEST = 50  # iterations; counts stop here, so that a long life looks like one that was trained on


class ScoreHistory(NamedTuple):
    """Of each task, in this life, and in the process's own units. Means favour recent values."""

    first: jax.Array
    worst: jax.Array
    best: jax.Array
    score: jax.Array
    mean: jax.Array
    success: jax.Array  # a mean
    practised: jax.Array  # iterations
    share: jax.Array  # of recent iterations
    waited: jax.Array  # iterations since it was practised
    gains: jax.Array  # [tasks, 3] means, when practised, in its own, the target's and all scores
    last_gain: jax.Array  # in the target's score, when it was last practised
    usual_change: jax.Array  # the mean size of a change in its score

    @classmethod
    def of(cls, score: jax.Array, success: jax.Array) -> "ScoreHistory":
        zeros, gains = jnp.zeros_like(score), jnp.zeros((len(score), 3))
        return cls(
            score, score, score, score, score, success, zeros, zeros, zeros, gains, zeros, zeros
        )

    def after(
        self, is_chosen: jax.Array, score: jax.Array, success: jax.Array, target: int
    ) -> "ScoreHistory":
        change, practised = score - self.score, self.practised + is_chosen
        gains = jnp.column_stack(jnp.broadcast_arrays(change, change[target], change.mean()))
        weight = is_chosen / practised.clip(1, 3)
        return ScoreHistory(
            self.first,
            jnp.minimum(self.worst, score),
            jnp.maximum(self.best, score),
            score,
            self.mean + 0.25 * (self.score - self.mean),
            self.success + 0.4 * (success - self.success),
            practised,
            self.share + 0.3 * (is_chosen - self.share),
            jnp.where(is_chosen, 0, self.waited + 1),
            self.gains + weight[:, None] * (gains - self.gains),
            jnp.where(is_chosen, change[target], self.last_gain),
            self.usual_change + 0.2 * (abs(change) - self.usual_change),
        )


class ScoreObserver(Observer):
    """For each task: its score and success rate, their history, and how far it is from the target.

    Scores enter as shares of the range met so far, and distances as shares of their mean. So it
    needs no units, and a teacher that sees only this can move between domains.
    """

    needs = "trial"
    needs_success = False

    @override
    def probes(
        self, process: Process, student: Student, action: jax.Array, key: jax.Array
    ) -> list[Probe]:
        tasks_and_target = jnp.arange(len(process.task_names))
        return [Probe(student, tasks_and_target, key, self.settings.trial_episodes)]

    @override
    def observe(
        self, process: Process, episode: EpisodeState, results: list, key: jax.Array
    ) -> Observation:
        (trial,), target = results, process.target
        tasks = jnp.arange(len(trial.score))
        score = trial.score.at[target].set(episode.last_scores[target])
        before = history = ScoreHistory.of(score, trial.success)
        if episode.observation is not None:
            is_known = jnp.full(len(tasks), episode.iteration > 0)
            if (renewed := renewed_tasks(process, episode.student)) is not None:
                is_known &= ~renewed
            before = jax.vmap(select)(is_known, episode.observation.history, history)
            later = before.after(tasks == episode.action, score, trial.success, target)
            history = jax.vmap(select)(is_known, later, history)

        described = jax.vmap(process.description, (None, 0))(episode.student, tasks)
        features = [
            *_of_scores(history, score - before.score, trial.success, target),
            *_of_places(described, history.success, target),
            tasks == episode.action,
            2 * history.share,
            jnp.log1p(jnp.minimum(history.practised, _OLDEST)),
            jnp.log1p(jnp.minimum(history.waited, _OLDEST)) / 2,
        ]
        age = jnp.log1p(jnp.minimum(episode.iteration, _OLDEST)) - 2
        return TaskStates(None, history, jnp.column_stack(features), age[None])

    @override
    def task_scores(self, process: Process, observation: Observation) -> jax.Array:
        return observation.history.score


def _of_scores(
    history: ScoreHistory, change: jax.Array, success: jax.Array, target: int
) -> list[jax.Array]:
    low = history.worst.min()
    span = history.best.max() - low
    span = jnp.where(span > 0, span, 1)
    level, usual_gain = (history.score - low) / span, history.usual_change[target] + 1e-3 * span
    differences = [
        change,
        history.score - history.mean,
        history.score - history.first,
        history.score - history.best,
        history.score - history.score[target],
        *history.gains.T,
    ]
    return [
        2 * level - 1,
        *(jnp.arcsinh(10 * each / span) for each in differences),
        *(jnp.arcsinh(each / usual_gain) for each in (history.gains[:, 1], history.last_gain)),
        # One success in many, or one failure, says far more than its size.
        *(jnp.log(rate + 0.01) / 2 + 1 for rate in (success, history.success, 1 - success)),
        # Where a slow success earns less, this tells how long the task is.
        jnp.arcsinh(5 * jnp.log((level + 0.01) / (success + 0.01))) / 2,
    ]


def _of_places(descriptions: jax.Array, success: jax.Array, target: int) -> list[jax.Array]:
    """Each task's distance to the target, and how near it is to tasks that the student solves."""
    centred = descriptions - descriptions.mean(axis=0)
    products = centred @ centred.T
    squares = products.diagonal() + products.diagonal()[:, None] - 2 * products
    is_other = ~jnp.eye(len(success), dtype=bool)
    # With no descriptions, or equal ones, all tasks are equally far apart.
    distances = is_other * jnp.sqrt(jnp.maximum(squares, 0) + 1e-12)
    distances /= jnp.maximum(distances.mean(), 1e-12)
    to_target, nearness = distances[target], is_other * jnp.exp(-2 * distances)
    # The least detour by this task, from a solved one to the target.
    detours = distances + to_target - to_target[:, None]
    on_the_way = (is_other * success[:, None] * jnp.exp(-3 * detours)).max(axis=0)
    return [2 * to_target - 2, 4 * (nearness * success).max(axis=1), 2 * on_the_way]
