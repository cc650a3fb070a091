"""A curriculum: a learning process whose actions choose the student's next task."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rteach.layers import standardised
from rteach.process import Behavior, Codebooks, Process, Trial, View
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

    def trial(
        self, student: Any, action: jax.Array, episodes: int, pairs: int, key: jax.Array
    ) -> Trial:
        played = self.learner.attempts(student, self.task(action), episodes, key)
        episode = jnp.arange(pairs) % episodes
        # From the start of one episode to the end of another.
        time = (2 * jnp.arange(pairs) + 1) * played.inside.sum(axis=0)[episode] // (2 * pairs)
        seen = played.steps.observation[time, episode]
        outputs = jnp.arcsinh(jnp.column_stack(self.learner.appraise(student, seen)))
        return Trial(
            self.learner.measure(played),
            jnp.mean(played.successes | (played.returns >= self.threshold), dtype=float),
            self.learner.mean_error(student, played),
            Behavior(self.appearance(seen), outputs),
        )

    def appearance(self, observations: jax.Array) -> jax.Array:
        """A batch of observations as the inputs of a trial's behavior."""
        return jnp.arcsinh(observations.reshape(len(observations), -1))

    def description(self, student: Any, action: jax.Array) -> jax.Array:
        """The task's parameters, standardised over the tasks."""
        columns = [leaf.reshape(len(leaf), -1) for leaf in jax.tree.leaves(self.tasks)]
        return standardised(jnp.hstack(columns, dtype=float))[action]

    def codebooks(self, view: View) -> Codebooks:
        return self.learner.codebooks(view)

    def parameters(self, student: Any) -> Any:
        return self.learner.parameters(student)
