"""The teaching loop: one teacher and several students, in any learning process."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct

from rteach.batching import all_finite, on_cpu, when
from rteach.mdp.life import Life
from rteach.mdp.mdp import TeachingMDP, Transition
from rteach.teachers.teacher import Teacher, TeacherState

# Bytes. Above this, a CPU is faster with one student at a time in its cache.
_LARGE_STUDENT = 50_000


class Curves(NamedTuple):
    """Students' whole lives, `[students, iterations]`."""

    scores: jax.Array  # on the target; NaN for a student that diverged
    actions: jax.Array
    held_out: jax.Array | None = None  # [students] at the end, if the process has such a score


class Classroom(struct.PyTreeNode):
    mdp: TeachingMDP
    teacher: Teacher

    def enrol(self, students: int, key: jax.Array) -> Life:
        return jax.vmap(self.mdp.reset)(jax.random.split(key, students))

    def teach(self, teacher: TeacherState, lives: Life, key: jax.Array) -> tuple[Life, Transition]:
        """One iteration of every student, under the teacher's actions."""
        keys = jax.random.split(key, 1 + len(lives.iteration))
        actions = self.teacher.act(teacher, lives.observation, keys[0])
        each = lives, actions, keys[1:]
        size = sum(
            leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(lives.student)
        ) / len(actions)
        if on_cpu() and len(actions) > 1 and size > _LARGE_STUDENT:
            return jax.lax.map(lambda one: self.mdp.step(*one), each)
        return jax.vmap(self.mdp.step)(*each)

    def replace_ended(self, lives: Life, ended: jax.Array, key: jax.Array) -> Life:
        def renew(life: Life, ended: jax.Array, key: jax.Array) -> Life:
            return when(ended, lambda: self.mdp.reset(key), life)

        each = lives, ended, jax.random.split(key, len(ended))
        # One at a time, only those that ended are made anew; an accelerator prefers all at once.
        return jax.lax.map(lambda one: renew(*one), each) if on_cpu() else jax.vmap(renew)(*each)

    def evaluate(self, weights: Any, students: int, key: jax.Array) -> Curves:
        """Teach new students for their whole lives: greedily or, with no weights, by a rule."""
        process = self.mdp.process

        def step(carry: tuple[TeacherState, Life], key: jax.Array) -> tuple[Any, Curves]:
            teacher, lives = carry
            lives, transition = self.teach(teacher, lives, key)
            if weights is None:
                teacher = self.teacher.update(teacher, transition, jnp.float32(0), key)
            return (teacher, lives), Curves(lives.target_score, lives.action)

        keys = jax.random.split(key, 1 + process.iterations)
        lives, teacher = self.enrol(students, keys[0]), TeacherState(weights)
        if weights is None:
            teacher = self.teacher.init(lives.observation, key)
        (_, lives), curves = jax.lax.scan(step, (teacher, lives), keys[1:])
        sound = jax.vmap(lambda student: all_finite(process.parameters(student)))(lives.student)
        last_key = jax.random.fold_in(key, process.iterations + 1)
        held_out = jax.vmap(process.held_out, (0, None))(lives.student, last_key)
        return Curves(jnp.where(sound, curves.scores, jnp.nan).T, curves.actions.T, held_out)
