"""What a teacher sees of a student."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from rteach.mdp.life import Life
from rteach.process import Behavior, Process, View


class State(Protocol):
    def __call__(self, process: Process, life: Life, key: jax.Array) -> Any: ...


class MiniState(NamedTuple):
    behavior: Behavior
    context: jax.Array  # [features] that join the embedding after pooling


@dataclass(frozen=True)
class Conduct:
    """The student's behavior on inputs that it has met, and perhaps its age."""

    view: View
    with_age: bool

    def __call__(self, process: Process, life: Life, key: jax.Array) -> MiniState:
        behavior = process.behavior(life.student, self.view, key)
        compact = Behavior(*map(_compact, behavior, process.codebooks(self.view)))
        return MiniState(compact, context(process, life, self.with_age))


def context(process: Process, life: Life, with_age: bool) -> jax.Array:
    age = scaled_age(life.iteration / process.iterations, with_age)
    return jnp.append(process.context(life.student), age)


def scaled_age(share: jax.Array, is_seen: bool) -> jax.Array:
    """One feature among many of unit spread needs a wide range to be noticed."""
    return jnp.array([4 * share - 1] if is_seen else [], jnp.float32)


def _compact(side: jax.Array, codebook: jax.Array | None) -> jax.Array:
    return side if codebook is None else side.astype(np.min_scalar_type(len(codebook)))


def parameters(process: Process, life: Life, key: jax.Array) -> jax.Array:
    """All of the student's parameters in one vector (Narvekar et al. 2017)."""
    return ravel_pytree(process.parameters(life.student))[0]


@dataclass(frozen=True)
class Summary:
    """The last action, its score, the target's score and the student's age (Fan et al. 2018)."""

    scaled: bool

    def __call__(self, process: Process, life: Life, key: jax.Array) -> jax.Array:
        age = life.iteration / (process.iterations if self.scaled else 1)
        last_action = jax.nn.one_hot(life.action, len(process.actions))
        return jnp.append(last_action, jnp.stack([life.task_score, life.target_score, age]))


def advice(process: Process, life: Life, key: jax.Array) -> jax.Array | None:
    """The action of the domain's hand-built curriculum."""
    return process.hand_built(life.student, life.iteration, key)


def last_score(process: Process, life: Life, key: jax.Array) -> jax.Array:
    return life.task_score


def nothing(process: Process, life: Life, key: jax.Array) -> jax.Array:
    return jnp.zeros(0)
