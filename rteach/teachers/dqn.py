"""The DQN teacher."""

from typing import NamedTuple, Self, override

import chex
import jax
import jax.numpy as jnp
import optax
from flax import struct

from rteach import hardware
from rteach.aliases import Observation, OwnSettings, PyTree, Weights
from rteach.batching import when
from rteach.mdp.mdp import Transition
from rteach.mdp.observations import MiniState, Observer
from rteach.mdp.trials import TaskStates
from rteach.process import Codebooks, Process
from rteach.teachers.networks import QNetwork
from rteach.teachers.replay import Batch, Replay
from rteach.teachers.settings import TeacherSettings
from rteach.teachers.teacher import Teacher, TeacherState


class Memory(NamedTuple):
    target_weights: Weights  # packed for the optimiser
    optimiser: optax.OptState
    replay: Replay
    last_actions: jax.Array  # [students], -1 at the start of a life


class DQN(Teacher):
    """Deep Q-learning with replay, n-step returns and epsilon-greedy actions.

    Its settings are `TeacherSettings`. An observation may be a vector of floats, a `MiniState`,
    which goes through the behavior embedder, or that of `TaskObserver`.
    """

    settings: TeacherSettings
    codebooks: Codebooks = struct.field(default_factory=Codebooks)

    idles_on_first_steps = True

    @classmethod
    @override
    def of(cls, process: Process, observer: Observer, settings: OwnSettings) -> Self:
        return (
            super().of(process, observer, settings).replace(codebooks=observer.codebooks(process))
        )

    @property
    def network(self) -> QNetwork:
        """The flax module that gives the Q-values."""
        return QNetwork.of(self.settings, self.actions, self.target)

    @override
    def expects(self, observations: Observation) -> str | None:
        is_vector = getattr(observations, "ndim", 0) == 2 and observations.size
        if isinstance(observations, MiniState | TaskStates) or (
            is_vector and jnp.issubdtype(observations.dtype, jnp.floating)
        ):
            return None
        return "a vector of floats, or a MiniState"

    @override
    def explain(self, weights: Weights, observations: Observation) -> tuple[jax.Array, jax.Array]:
        """Q-values are in the units of the reward, without `reward_scale`."""
        values, sown = self.network.apply(
            weights, observations, self.codebooks, mutable="intermediates"
        )
        return values / self.settings.reward_scale, sown["intermediates"]["embedding"][0]

    def values(self, weights: Weights, observations: Observation) -> jax.Array:
        """Return the Q-values, `[students, actions]`, of observations with that leading axis."""
        return jnp.asarray(self.network.apply(weights, observations, self.codebooks))

    @override
    def init(self, observations: Observation, key: jax.Array) -> TeacherState:
        settings = self.settings
        weights = self.network.init(key, observations, self.codebooks)
        lives = min(settings.replay_lives or settings.episodes, settings.episodes)
        # One more in each ring, so that the life being written displaces none of those.
        ring = -(-lives // settings.students) + 1
        longest = min(self.iterations, settings.life_limit or self.iterations)
        replay = Replay.empty(observations, ring, longest)
        packed, _ = hardware.packed(weights)
        memory = Memory(
            packed, self._optimiser(0.0).init(packed), replay, jnp.full(settings.students, -1)
        )
        return TeacherState(weights, jnp.float32(settings.epsilon), memory)

    @override
    def act(self, state: TeacherState, observations: Observation, key: jax.Array) -> jax.Array:
        greedy = self.values(state.weights, observations).argmax(axis=1)
        chance, pick, stick = jax.random.uniform(key, (3, len(greedy)))
        random = (pick * self.network.actions).astype(greedy.dtype)
        actions = jnp.where(chance < state.epsilon, random, greedy)
        if state.memory is None:
            return actions
        last = state.memory.last_actions
        return jnp.where((stick < self.settings.stickiness) & (last >= 0), last, actions)

    @override
    def update(
        self, state: TeacherState, step: Transition, spent: jax.Array, key: jax.Array
    ) -> TeacherState:
        settings, replay = self.settings, state.memory.replay.add(step)
        packed, unpack = hardware.packed(state.weights)

        def learn(learned: PyTree, key: jax.Array) -> tuple[PyTree, None]:
            packed, target, optimiser = learned
            batch = replay.sample(
                settings.batch_size, settings.return_steps, settings.discount, key
            )
            weights = unpack(packed)
            targets = self._targets(weights, unpack(target), batch)
            gradient, _ = hardware.packed(jax.grad(self._loss)(weights, batch, targets))
            changes, optimiser = self._optimiser(spent).update(gradient, optimiser, packed)
            packed = optax.apply_updates(packed, changes)
            return (packed, optax.incremental_update(packed, target, settings.tau), optimiser), None

        learned = (packed, state.memory.target_weights, state.memory.optimiser)
        ready = (replay.added >= settings.batch_size) & ~step.first.all()
        keys = jax.random.split(key, settings.updates)
        packed, target, optimiser = when(
            ready, lambda: jax.lax.scan(learn, learned, keys)[0], learned
        )
        floor = jnp.minimum(settings.epsilon_floor, settings.epsilon)
        decayed = jnp.maximum(floor, state.epsilon * settings.epsilon_decay)
        memory = Memory(target, optimiser, replay, jnp.where(step.first, -1, step.action))
        return TeacherState(unpack(packed), jnp.where(ready, decayed, state.epsilon), memory)

    def _optimiser(self, spent: jax.Array | float) -> optax.GradientTransformation:
        """The step size follows the episodes, whose number of updates is not known beforehand."""
        first = self.settings.learning_rate
        schedule = optax.linear_schedule(first, first * self.settings.learning_rate_end, 1)
        return optax.adamw(schedule(spent), weight_decay=self.settings.weight_decay)

    def _targets(self, weights: Weights, target_weights: Weights, batch: Batch) -> jax.Array:
        later = self.values(target_weights, batch.later_observation)
        if self.settings.double:
            future = _at(later, self.values(weights, batch.later_observation).argmax(axis=1))
        else:
            future = later.max(axis=1)
        return self.settings.reward_scale * batch.reward + batch.discount * future

    def _loss(self, weights: Weights, batch: Batch, targets: jax.Array) -> jax.Array:
        taken = _at(self.values(weights, batch.observation), batch.action)
        chex.assert_equal_shape([taken, targets])
        return jnp.square(taken - targets).mean()


def _at(values: jax.Array, actions: jax.Array) -> jax.Array:
    """Each row's value for its action. A mask's gradient, unlike an index's, needs no scatter."""
    return values.sum(axis=1, where=actions[:, None] == jnp.arange(values.shape[1]))
