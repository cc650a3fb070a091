"""A curriculum: a learning process whose actions choose the student's next task."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rteach.process import Behavior, Codebooks, Process, View
from rteach.students.learner import Learner


def stack(tasks: Sequence[Any]) -> Any:
    """Several sets of an environment's parameters as one, with a leading axis."""
    return jax.tree.map(lambda *leaves: jnp.asarray(np.stack(leaves)), *tasks)


class Curriculum(Process):
    learner: Learner
    tasks: Any
    """The environment's parameters for each action, stacked."""

    def task(self, action: jax.Array) -> Any:
        return jax.tree.map(lambda leaf: leaf[action], self.tasks)

    def init(self, key: jax.Array) -> Any:
        return self.learner.init(key)

    def train(self, student: Any, action: jax.Array, key: jax.Array) -> Any:
        return self.learner.train(student, self.task(action), key)

    def score(self, student: Any, action: jax.Array, key: jax.Array) -> jax.Array:
        return self.learner.score(student, self.task(action), key)

    def behavior(self, student: Any, view: View, key: jax.Array) -> Behavior:
        return self.learner.behavior(student, view, key)

    def codebooks(self, view: View) -> Codebooks:
        return self.learner.codebooks(view)

    def parameters(self, student: Any) -> Any:
        return self.learner.parameters(student)
