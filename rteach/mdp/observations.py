"""What a teacher sees of a student."""

from typing import ClassVar, NamedTuple, override

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax.flatten_util import ravel_pytree

from rteach._jax.tracing import is_key
from rteach.aliases import Observation, OwnSettings, Student
from rteach.layers import standardised
from rteach.mdp.episode import EpisodeState
from rteach.mdp.units import Units
from rteach.process import Behavior, Codebooks, Outputs, Probe, Process, View


class Observer(struct.PyTreeNode):
    """Makes what a teacher sees of one student. Subclass it, and override `observe`.

    This base class shows nothing.

    Attributes:
        settings: The method's.
        needs: The name of an optional function of `Process` that it cannot do without.
        needs_task_score: Set it to have `EpisodeState.task_score` measured.
        needs_success: Unset it if it can do with success rates of 0, from a loop that has none.
    """

    settings: OwnSettings = None

    needs: ClassVar[str | None] = None
    needs_task_score: ClassVar[bool] = False
    needs_success: ClassVar[bool] = True

    def probes(
        self, process: Process, student: Student, action: jax.Array, key: jax.Array
    ) -> list[Probe]:
        """Ask for scores or trials. They run in the same rollout as the step's other scores.

        Args:
            process: The learning process.
            student: Just after an iteration, or new.
            action: `[]` What it has just trained under; for a new student, the target.
            key: For the probes.

        Returns:
            Any number of probes.
        """
        return []

    def observe(
        self, process: Process, episode: EpisodeState, results: list, key: jax.Array
    ) -> Observation:
        """Make the observation.

        Args:
            process: The learning process.
            episode: The student, its scores, and the last observation.
            results: For each of `probes`, its scores `[tasks]`, or a `Trial` with that axis.
            key: For any other randomness.

        Returns:
            Any pytree of arrays, with the same shapes at every step. `DQN` takes one vector of
                floats, or a `MiniState`.
        """
        return jnp.zeros(0)

    def codebooks(self, process: Process) -> Codebooks:
        """Return the vectors that the codes in an observation's `Behavior` stand for, if any."""
        return Codebooks()

    def task_scores(self, process: Process, observation: Observation) -> jax.Array | None:
        """Return every task's score, `[tasks]`, if the observation holds it, to save a rollout."""
        return None


class MiniState(NamedTuple):
    """An observation that `DQN` passes through its behavior embedder.

    Attributes:
        behavior: A set of inputs and outputs, each `[pairs, features]`.
        context: `[features]` Numbers that join the embedding after pooling.
    """

    behavior: Behavior
    context: jax.Array


class ActionObserver(Observer):
    """The student's actions on inputs that it has met, and perhaps its age."""

    outputs: ClassVar[Outputs] = "actions"

    @override
    def observe(
        self, process: Process, episode: EpisodeState, results: list, key: jax.Array
    ) -> Observation:
        behavior = process.behavior(episode.student, self._view, key)
        compact = with_small_codes(behavior, process.codebooks(self._view))
        return MiniState(compact, context(process, episode, self.settings.sees_age))

    @override
    def codebooks(self, process: Process) -> Codebooks:
        codebooks = process.codebooks(self._view)
        if self.settings.scale_inputs and codebooks.inputs is not None:
            return codebooks._replace(inputs=standardised(codebooks.inputs))
        return codebooks

    @property
    def _view(self) -> View:
        return View(self.outputs, self.settings.mini_state, self.settings.sharp_view)


class ValueObserver(ActionObserver):
    """The student's values of inputs that it has met, and perhaps its age."""

    outputs = "values"


def context(process: Process, episode: EpisodeState, with_age: bool) -> jax.Array:
    age = scaled_age(episode.iteration / process.iterations, with_age)
    return jnp.append(process.context(episode.student), age)


def scaled_age(share: jax.Array, is_seen: bool) -> jax.Array:
    """One feature among many of unit spread needs a wide range to be noticed."""
    return jnp.array([4 * share - 1] if is_seen else [], jnp.float32)


def with_small_codes(behavior: Behavior, codebooks: tuple[jax.Array | None, ...]) -> Behavior:
    """Put each side that has a codebook in the smallest type of integer that holds its codes."""
    return Behavior._make(
        side if codebook is None else side.astype(np.min_scalar_type(len(codebook)))
        for side, codebook in zip(behavior, codebooks, strict=True)
    )


class ParameterObserver(Observer):
    """All of the student's parameters in one vector (Narvekar et al. 2017)."""

    @override
    def observe(
        self, process: Process, episode: EpisodeState, results: list, key: jax.Array
    ) -> Observation:
        leaves = [x for x in jax.tree.leaves(process.parameters(episode.student)) if not is_key(x)]
        vector = ravel_pytree(leaves)[0].astype(jnp.float32)
        # A healthy student may hold a mask of infinities, or NaN for what it has not met yet.
        return jnp.where(jnp.isfinite(vector), vector, 0.0)


class SummaryObserver(Observer):
    """The last action, its score, the target's score and the student's age (Fan et al. 2018)."""

    needs_task_score = True

    @override
    def observe(
        self, process: Process, episode: EpisodeState, results: list, key: jax.Array
    ) -> Observation:
        is_scaled = getattr(self.settings, "scale_inputs", True)
        age = episode.iteration / (process.iterations if is_scaled else 1)
        last_action = jax.nn.one_hot(episode.action, len(process.actions))
        scores = Units.of(process).score(jnp.stack([episode.task_score, episode.target_score]))
        return jnp.hstack([last_action, scores, age])


class HandBuiltObserver(Observer):
    """The action of the domain's hand-built curriculum."""

    needs = "hand_built"

    @override
    def observe(
        self, process: Process, episode: EpisodeState, results: list, key: jax.Array
    ) -> Observation:
        return process.hand_built(episode.student, episode.iteration, key)


class TaskScoreObserver(Observer):
    """The student's score on the task that it has just practised."""

    needs_task_score = True

    @override
    def observe(
        self, process: Process, episode: EpisodeState, results: list, key: jax.Array
    ) -> Observation:
        return episode.task_score
