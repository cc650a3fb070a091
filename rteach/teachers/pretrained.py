"""The teachers whose weights come with rteach, in `rteach/shipped`."""

from functools import cache
from importlib.resources import files
from typing import Self, override

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from flax.traverse_util import unflatten_dict

from rteach.aliases import Observation, OwnSettings, Weights
from rteach.mdp.observations import Observer
from rteach.process import Codebooks, Process
from rteach.settings import Count, Settings
from rteach.teachers.networks import QNetwork
from rteach.teachers.settings import TeacherSettings
from rteach.teachers.step_sizes import DOUBLINGS, LossHistory
from rteach.teachers.teacher import Teacher, TeacherState

SUMMARY = "the teacher of tasks, or of step sizes, that comes with rteach"

# The networks' shapes.
STEP_SIZE = TeacherSettings(width=48, layer_norm=True, dueling=True)
TASKS = TeacherSettings(width=32, layer_norm=True, dueling=True)


@cache
def shipped_weights(name: str) -> Weights:
    with (files("rteach.shipped") / f"{name}.npz").open("rb") as file:
        return unflatten_dict(dict(np.load(file)), sep="/")


class PretrainedSettings(Settings):
    trial_episodes: Count = 64
    """Episodes on each task, at each step, that give its score and its success rate."""


class PretrainedTasks(Teacher):
    """The shipped teacher of tasks. It learns nothing more."""

    weights: Weights = struct.field(default=None, kw_only=True)

    @classmethod
    @override
    def of(cls, process: Process, observer: Observer, settings: OwnSettings) -> Self:
        return super().of(process, observer, settings).replace(weights=shipped_weights("tasks"))

    @override
    def act(self, state: TeacherState, observations: Observation, key: jax.Array) -> jax.Array:
        network = QNetwork.of(TASKS, self.actions, self.target)
        return jnp.asarray(network.apply(self.weights, observations, Codebooks())).argmax(axis=1)


def step_size_factor(weights: Weights, history: LossHistory) -> tuple[LossHistory, jax.Array]:
    """Return the record and the shipped teacher's factor on the step size, before a step."""
    network = QNetwork.of(STEP_SIZE, len(DOUBLINGS), target=0)
    values = jnp.asarray(network.apply(weights, history.features()[None], Codebooks()))
    # It reads ratios of losses, which mean nothing once a loss is negative.
    is_readable = jnp.isfinite(values).all() & (history.losses >= 0).all()
    best = jnp.where(_is_cautious(history), values, -jnp.inf).argmax()
    return history.after_decision(jnp.where(is_readable, best, DOUBLINGS.index(0)))


def _is_cautious(history: LossHistory) -> jax.Array:
    """The actions that it may take. One step that is far too long can ruin a network for good."""
    powers = jnp.array(DOUBLINGS)
    is_bold = (powers > 1) & (history.doublings[-1] + powers > 0)  # a leap past the user's own rate
    is_reckless = (powers > 0) & (history.loss > 1.1 * history.least_loss)
    return jnp.where(history.age == 0, powers == min(DOUBLINGS), ~(is_bold | is_reckless))
