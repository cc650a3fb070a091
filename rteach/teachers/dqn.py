"""The DQN teacher."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import struct

from rteach import hardware
from rteach.batching import when
from rteach.mdp.mdp import Transition
from rteach.process import Codebooks
from rteach.teachers.networks import QNetwork
from rteach.teachers.replay import Batch, Replay
from rteach.teachers.settings import TeacherSettings
from rteach.teachers.teacher import Teacher, TeacherState

_ADAM = optax.scale_by_adam()


class Memory(NamedTuple):
    target_weights: Any  # packed for the optimiser
    optimiser: Any
    replay: Replay
    last_actions: jax.Array  # [students], -1 at the start of a life


class DQN(Teacher):
    settings: TeacherSettings
    network: QNetwork = struct.field(pytree_node=False)
    iterations: int = struct.field(pytree_node=False)
    """The most steps in an episode."""
    codebooks: Codebooks = struct.field(default_factory=Codebooks)

    def values(self, weights: Any, observations: Any) -> Any:
        return self.network.apply(weights, observations, self.codebooks)

    def init(self, observations: Any, key: jax.Array) -> TeacherState:
        settings = self.settings
        weights = self.network.init(key, observations, self.codebooks)
        lives = min(settings.replay_lives or settings.episodes, settings.episodes)
        # One more in each ring, so that the life being written displaces none of those.
        replay = Replay.empty(observations, -(-lives // settings.students) + 1, self.iterations)
        packed, _ = hardware.packed(weights)
        memory = Memory(packed, _ADAM.init(packed), replay, jnp.full(settings.students, -1))
        return TeacherState(weights, jnp.float32(settings.epsilon), memory)

    def act(self, state: TeacherState, observations: Any, key: jax.Array) -> jax.Array:
        greedy = self.values(state.weights, observations).argmax(axis=1)
        chance, pick, stick = jax.random.uniform(key, (3, len(greedy)))
        random = (pick * self.network.actions).astype(greedy.dtype)
        actions = jnp.where(chance < state.epsilon, random, greedy)
        if state.memory is None:
            return actions
        last = state.memory.last_actions
        return jnp.where((stick < self.settings.stickiness) & (last >= 0), last, actions)

    def update(
        self, state: TeacherState, step: Transition, spent: jax.Array, key: jax.Array
    ) -> TeacherState:
        settings, replay = self.settings, state.memory.replay.add(step)
        rate = settings.learning_rate * (1 - spent * (1 - settings.learning_rate_end))

        packed, unpack = hardware.packed(state.weights)

        def learn(learned: Any, key: jax.Array) -> tuple[Any, None]:
            packed, target, optimiser = learned
            batch = replay.sample(
                settings.batch_size, settings.return_steps, settings.discount, key
            )
            weights = unpack(packed)
            targets = self.targets(weights, unpack(target), batch)
            gradient, _ = hardware.packed(jax.grad(self.loss)(weights, batch, targets))
            direction, optimiser = _ADAM.update(gradient, optimiser)
            direction = optax.tree.add_scale(direction, settings.weight_decay, packed)
            packed = optax.tree.add_scale(packed, -rate, direction)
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

    def targets(self, weights: Any, target_weights: Any, batch: Batch) -> jax.Array:
        later = self.values(target_weights, batch.later_observation)
        if self.settings.double:
            future = _at(later, self.values(weights, batch.later_observation).argmax(axis=1))
        else:
            future = later.max(axis=1)
        return self.settings.reward_scale * batch.reward + batch.discount * future

    def loss(self, weights: Any, batch: Batch, targets: jax.Array) -> jax.Array:
        taken = _at(self.values(weights, batch.observation), batch.action)
        return jnp.square(taken - targets).mean()


def _at(values: jax.Array, actions: jax.Array) -> jax.Array:
    """Each row's value for its action. A mask's gradient, unlike an index's, needs no scatter."""
    return values.sum(axis=1, where=actions[:, None] == jnp.arange(values.shape[1]))
