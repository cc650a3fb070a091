"""What a teacher sees if it tries the student on tasks that it does not practise."""

from typing import NamedTuple, override

import jax
import jax.numpy as jnp

from rteach.aliases import Observation, PyTree, Student
from rteach.batching import select
from rteach.mdp.episode import EpisodeState
from rteach.mdp.observations import Observer, context, with_small_codes
from rteach.mdp.units import Units
from rteach.process import Behavior, Codebooks, Probe, Process


class SuccessObserver(Observer):
    """The student's success rate on every task, `[actions]`, over `settings.episodes` episodes."""

    needs = "trial"

    @override
    def probes(
        self, process: Process, student: Student, action: jax.Array, key: jax.Array
    ) -> list[Probe]:
        return [Probe(student, jnp.arange(len(process.actions)), key, self.settings.episodes)]

    @override
    def observe(
        self, process: Process, episode: EpisodeState, results: list, key: jax.Array
    ) -> Observation:
        return results[0].success


class TDErrorObserver(Observer):
    """The student's error on the task that it has just practised, over `settings.episodes`."""

    needs = "trial"

    @override
    def probes(
        self, process: Process, student: Student, action: jax.Array, key: jax.Array
    ) -> list[Probe]:
        return [Probe(student, action[None], key, self.settings.episodes)]

    @override
    def observe(
        self, process: Process, episode: EpisodeState, results: list, key: jax.Array
    ) -> Observation:
        return results[0].error[0]


class TaskHistory(NamedTuple):
    """Of each task, in this life."""

    score: jax.Array
    practised: jax.Array  # iterations
    target_gain: jax.Array  # in its last iteration


class TaskStates(NamedTuple):
    behavior: Behavior | None  # [tasks, pairs, ...]
    history: PyTree  # [tasks] for the next observation; no network reads it
    features: jax.Array  # [tasks, features]
    context: jax.Array  # [features]


def renewed_tasks(process: Process, student: Student) -> jax.Array | None:
    """`Process.renewed` for every task. A target that is no action is never renewed."""
    renewed = process.renewed(student)
    return None if renewed is None else jnp.append(renewed, False)[: len(process.task_names)]


class TaskObserver(Observer):
    """For each task: what it is, how the student behaves and scores there, and its history."""

    needs = "trial"

    @override
    def probes(
        self, process: Process, student: Student, action: jax.Array, key: jax.Array
    ) -> list[Probe]:
        settings, tasks_and_target = self.settings, jnp.arange(len(process.task_names))
        return [Probe(student, tasks_and_target, key, settings.trial_episodes, settings.mini_state)]

    @override
    def observe(
        self, process: Process, episode: EpisodeState, results: list, key: jax.Array
    ) -> Observation:
        (trial,) = results
        tasks, units = jnp.arange(len(trial.score)), Units.of(process)
        score, is_last = (
            units.share_of_way(trial.score - process.threshold),
            tasks == episode.action,
        )
        before = blank = TaskHistory(score, jnp.zeros_like(score), jnp.zeros_like(score))
        if episode.observation is not None:  # A new student's is blank, but for its score.
            before = episode.observation.history
            before = before._replace(score=jnp.where(episode.iteration == 0, score, before.score))
        if (renewed := renewed_tasks(process, episode.student)) is not None:
            before = select(renewed, blank, before)
        gain = jnp.where(is_last, units.share_of_way(episode.target_gain), before.target_gain)
        features = [
            jnp.arcsinh(2 * score + 1),
            jnp.arcsinh(4 * (score - before.score)),
            # One success in many, or one failure, says far more than its size.
            jnp.log(trial.success + 0.01) / 2 + 1,
            jnp.log(1.01 - trial.success) / 2 + 1,
            is_last,
            tasks == process.target,
            jnp.log1p(before.practised + is_last),
            jnp.arcsinh(10 * gain),
        ]
        described = jax.vmap(process.description, (None, 0))(episode.student, tasks)
        return TaskStates(
            with_small_codes(trial.behavior, process.trial_codebooks()),
            TaskHistory(score, before.practised + is_last, gain),
            jnp.column_stack([*features, described]),
            context(process, episode, self.settings.sees_age),
        )

    @override
    def codebooks(self, process: Process) -> Codebooks:
        return process.trial_codebooks()

    @override
    def task_scores(self, process: Process, observation: Observation) -> jax.Array:
        return process.threshold + observation.history.score / Units.of(process).share_of_way(1)
