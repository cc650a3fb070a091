"""The methods that can be compared: each a state, a reward and a teacher."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from rteach.mdp import states
from rteach.mdp.mdp import TeachingMDP
from rteach.process import Codebooks, Outputs, Process, View
from rteach.teachers.dqn import DQN
from rteach.teachers.fixed import Constant, Obedient, Random
from rteach.teachers.networks import QNetwork
from rteach.teachers.settings import TeacherSettings
from rteach.teaching.classroom import Classroom


@dataclass(frozen=True)
class Method:
    summary: str
    build: Callable[[Process, Any], Classroom]
    """From a process and, for a method that learns, the teacher's settings."""
    learns: bool = False
    changes: Mapping[str, Any] = field(default_factory=dict)
    """The teacher's settings that define the method, under every recipe."""


def _dqn(
    process: Process, settings: TeacherSettings, state: states.State, codebooks: Codebooks
) -> Classroom:
    first_action = process.easiest() if settings.easiest_first else None
    weights = settings.task_progress, settings.target_progress
    mdp = TeachingMDP(process, state, settings.reward, first_action, *weights)
    network = QNetwork(
        len(process.actions),
        settings.width,
        settings.layer_norm,
        settings.dueling,
        settings.pooling,
    )
    return Classroom(mdp, DQN(settings, network, process.iterations, codebooks))


def _embedding(outputs: Outputs, process: Process, settings: TeacherSettings) -> Classroom:
    view = View(outputs, settings.mini_state, settings.sharp_view)
    codebooks = process.codebooks(view)
    if settings.scale_inputs and codebooks.inputs is not None:
        codebooks = codebooks._replace(inputs=_standardised(codebooks.inputs))
    return _dqn(process, settings, states.Conduct(view, settings.sees_age), codebooks)


@jax.jit
def _standardised(vectors: jax.Array) -> jax.Array:
    spread = vectors.std(axis=0)
    return (vectors - vectors.mean(axis=0)) / jnp.where(spread > 1e-6, spread, 1.0)


def _l2t(process: Process, settings: TeacherSettings) -> Classroom:
    return _dqn(process, settings, states.Summary(settings.scale_inputs), Codebooks())


def _narvekar(process: Process, settings: TeacherSettings) -> Classroom:
    return _dqn(process, settings, states.parameters, Codebooks())


def _random(process: Process, settings: None) -> Classroom:
    return Classroom(TeachingMDP(process, states.nothing), Random(len(process.actions)))


def _target_only(process: Process, settings: None) -> Classroom:
    return Classroom(TeachingMDP(process, states.nothing), Constant(process.target))


def _hand_built(process: Process, settings: None) -> Classroom:
    return Classroom(TeachingMDP(process, states.advice), Obedient())


METHODS = {
    "pe-actions": Method(
        "DQN on an embedding of the student's actions, paid for learning progress",
        partial(_embedding, "actions"),
        learns=True,
    ),
    "pe-values": Method(
        "DQN on an embedding of the student's values, paid for learning progress",
        partial(_embedding, "values"),
        learns=True,
    ),
    "l2t": Method(
        "DQN on the last action, two scores and the student's age (Fan et al. 2018)",
        _l2t,
        learns=True,
        changes={"reward": "l2t", "width": 64},
    ),
    "narvekar": Method(
        "DQN on the student's parameters, paid for speed (Narvekar et al. 2017)",
        _narvekar,
        learns=True,
        changes={"reward": "time-to-threshold", "width": 64},
    ),
    "random": Method("a uniformly random action", _random),
    "target-only": Method("always the target: no teacher", _target_only),
    "hand-built": Method("a curriculum written by someone who knows the domain", _hand_built),
}
