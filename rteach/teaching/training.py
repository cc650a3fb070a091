"""Training a teacher in rounds, and choosing which of its weights to keep."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct

from rteach.batching import all_finite, in_any_lane, select, when
from rteach.mdp.life import Life
from rteach.teachers.settings import TeacherSettings
from rteach.teachers.teacher import TeacherState
from rteach.teaching.classroom import Classroom

_RECENT = 5


class Record(struct.PyTreeNode):
    """What training leaves behind. It does not change after the last episode."""

    weights: Any  # those to keep
    returns: jax.Array  # [episodes] in the order that they ended
    lengths: jax.Array  # [episodes]
    episodes: jax.Array  # [] finished so far
    steps: jax.Array  # [] each one iteration of every student
    validations: jax.Array  # []
    best_auc: jax.Array  # [] of the kept weights, on the validation students
    diverged: jax.Array  # []


class Training(struct.PyTreeNode):
    teacher: TeacherState
    lives: Life
    returns: jax.Array  # [students] so far in each life
    candidate: Any  # the weights at the end of the last round, or episode; None if not validated
    unvalidated: jax.Array  # [] the candidate is new
    record: Record


class Trainer(struct.PyTreeNode):
    classroom: Classroom
    settings: TeacherSettings

    def start(self, key: jax.Array) -> Training:
        students_key, teacher_key = jax.random.split(key)
        lives = self.classroom.enrol(self.settings.students, students_key)
        teacher = self.classroom.teacher.init(lives.observation, teacher_key)
        record = Record(
            weights=teacher.weights,
            returns=jnp.zeros(self.settings.episodes),
            lengths=jnp.zeros(self.settings.episodes, jnp.int32),
            episodes=jnp.int32(0),
            steps=jnp.int32(0),
            validations=jnp.int32(0),
            best_auc=jnp.float32(-jnp.inf),
            diverged=jnp.bool_(False),
        )
        returns = jnp.zeros(self.settings.students)
        candidate = teacher.weights if self.settings.validation_students else None
        return Training(teacher, lives, returns, candidate, jnp.bool_(False), record)

    def unfinished(self, record: Record) -> jax.Array:
        return (record.episodes < self.settings.episodes) & ~record.diverged

    def round(self, training: Training, key: jax.Array) -> Training:
        """Up to `round_steps` steps. `key` is the same for every round."""

        def going(carry: tuple[int, Training]) -> jax.Array:
            steps, training = carry
            needed = in_any_lane(self.unfinished(training.record))
            return needed & (steps < self.settings.round_steps)

        def step(carry: tuple[int, Training]) -> tuple[int, Training]:
            return carry[0] + 1, self._step(carry[1], key)

        return jax.lax.while_loop(going, step, (0, training))[1]

    def validated(self, training: Training, scores: jax.Array) -> Training:
        """Keep the candidate if `scores`, its validation students' curves, are the best yet."""
        record, auc = training.record, scores.sum(axis=1).mean()
        better = training.unvalidated & (auc >= record.best_auc)
        record = select(better, record.replace(weights=training.candidate, best_auc=auc), record)
        record = record.replace(validations=record.validations + training.unvalidated)
        return training.replace(record=record, unvalidated=jnp.bool_(False))

    def _step(self, training: Training, key: jax.Array) -> Training:
        classroom, settings, record = self.classroom, self.settings, training.record
        teach_key, update_key, enrol_key = jax.random.split(
            jax.random.fold_in(key, record.steps), 3
        )
        lives, step = classroom.teach(training.teacher, training.lives, teach_key)
        spent = record.episodes / settings.episodes
        teacher = classroom.teacher.update(training.teacher, step, spent, update_key)
        returns = training.returns + step.reward

        # Under vmap a finished seed runs on beside the others; nothing of that is recorded.
        live = self.unfinished(record)
        ended = step.ended & live
        slots = jnp.where(ended, record.episodes + jnp.cumsum(ended) - 1, settings.episodes)
        candidate, kept = training.candidate, record.weights
        if settings.validation_students:
            candidate = select(live, teacher.weights, candidate)
        else:
            is_better = (ended & (returns > self._recent_return(record))).any()
            kept = when(is_better, lambda: teacher.weights, kept)
        return Training(
            teacher,
            classroom.replace_ended(lives, step.ended, enrol_key),
            jnp.where(step.ended, 0.0, returns),
            candidate,
            training.unvalidated | live,
            record.replace(
                weights=kept,
                returns=record.returns.at[slots].set(returns),
                lengths=record.lengths.at[slots].set(lives.iteration),
                episodes=jnp.minimum(record.episodes + ended.sum(), settings.episodes),
                steps=record.steps + live,
                diverged=record.diverged | (live & ~all_finite(teacher.weights)),
            ),
        )

    @staticmethod
    def _recent_return(record: Record) -> jax.Array:
        """The mean of the last five returns; below any return before the first."""
        recent = record.episodes - 1 - jnp.arange(_RECENT)
        mean = jnp.mean(record.returns[recent], where=recent >= 0)
        return jnp.where(record.episodes > 0, mean, -jnp.inf)
