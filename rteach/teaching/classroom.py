"""The teaching loop: one teacher and several students, in any learning process."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct

from rteach.batching import all_finite, when
from rteach.mdp.life import Life
from rteach.mdp.mdp import TeachingMDP, Transition
from rteach.teachers.teacher import Teacher, TeacherState


class Curves(NamedTuple):
    """Students' whole lives, `[students, iterations]`."""

    scores: jax.Array  # on the target; NaN for a student that diverged
    actions: jax.Array


class Classroom(struct.PyTreeNode):
    mdp: TeachingMDP
    teacher: Teacher

    def enrol(self, students: int, key: jax.Array) -> Life:
        return jax.vmap(self.mdp.reset)(jax.random.split(key, students))

    def teach(self, teacher: TeacherState, lives: Life, key: jax.Array) -> tuple[Life, Transition]:
        """One iteration of every student, under the teacher's actions."""
        keys = jax.random.split(key, 1 + len(lives.iteration))
        actions = self.teacher.act(teacher, lives.observation, keys[0])
        return jax.vmap(self.mdp.step)(lives, actions, keys[1:])

    def replace_ended(self, lives: Life, ended: jax.Array, key: jax.Array) -> Life:
        def renew(life: Life, ended: jax.Array, key: jax.Array) -> Life:
            return when(ended, lambda: self.mdp.reset(key), life)

        return jax.vmap(renew)(lives, ended, jax.random.split(key, len(ended)))

    def evaluate(self, weights: Any, students: int, key: jax.Array) -> Curves:
        """Teach new students greedily for their whole lives."""
        process = self.mdp.process

        def step(lives: Life, key: jax.Array) -> tuple[Life, Curves]:
            lives, _ = self.teach(TeacherState(weights), lives, key)
            return lives, Curves(lives.target_score, lives.action)

        keys = jax.random.split(key, 1 + process.iterations)
        lives, curves = jax.lax.scan(step, self.enrol(students, keys[0]), keys[1:])
        sound = jax.vmap(lambda student: all_finite(process.parameters(student)))(lives.student)
        return Curves(jnp.where(sound, curves.scores, jnp.nan).T, curves.actions.T)
