"""Fetch Reach: the teacher picks how far away a DDPG student's goals are."""

from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from typing import Annotated

import jax
import jax.numpy as jnp
from pydantic import Field

from rteach.aliases import Student
from rteach.domains.curriculum import Curriculum, stack
from rteach.domains.domain import Changes, Domain
from rteach.errors import UsageError
from rteach.process import View
from rteach.settings import Count, Settings
from rteach.students.ddpg import DDPG, DDPGSettings
from rteach.students.networks import MLP
from rteach_envs.fetch.linear import LinearArm
from rteach_envs.fetch.reach import SENSES, START, FetchReach, ReachParams

_SHELLS = (0.06, 0.08, 0.10, 0.12, 0.15, 0.18, 0.21, 0.24)
TASKS = (
    ReachParams(far=0.04),
    *(ReachParams(near=far - 0.03, far=far) for far in _SHELLS),
    ReachParams(),  # the target, which the teacher cannot choose
)


class FetchSettings(Settings):
    iterations: Count = 50
    """The length of a student's life."""


class FetchStudent(DDPGSettings):
    width: Count = 256
    """Units in each hidden layer of the actor and the critic."""
    hidden_layers: Annotated[int, Field(ge=1, le=100)] = 3
    """Hidden layers in each."""


class FetchCurriculum(Curriculum):
    def appearance(self, observations: jax.Array) -> jax.Array:
        """The way left to the goal, and its length, in tenths of a metre."""
        left = 10 * (observations[:, SENSES:] - observations[:, :3])
        return jnp.column_stack([left, jnp.linalg.norm(left, axis=1)])

    def hand_built(self, student: Student, iteration: jax.Array, key: jax.Array) -> jax.Array:
        """An even ramp from the nearest goals to the furthest."""
        return iteration * len(self.actions) // self.iterations


def _features(observations: jax.Array, view: View) -> jax.Array:
    """All but the goal or, if sharp, the gripper and the goal, in tenths of a metre."""
    if not view.sharp:
        return observations[:, :SENSES]
    places = jnp.hstack([observations[:, :3] - START, observations[:, SENSES:] - START])
    return jnp.where(observations[:, :1] == 0, 0.0, 10 * places)  # zeros before any training


@cache
def _linear() -> FetchReach:
    return FetchReach(LinearArm())


@cache
def _mjx() -> FetchReach:
    if not (find_spec("mujoco") and find_spec("mujoco.mjx")):
        raise UsageError("fetch-reach needs MJX; install it with `pip install mujoco-mjx`")
    from rteach_envs.fetch.mjx import MJXArm

    return FetchReach(MJXArm())


def build(
    make_env: Callable[[], FetchReach], settings: FetchSettings, student: FetchStudent
) -> FetchCurriculum:
    env, hidden = make_env(), (student.width,) * student.hidden_layers
    learner = DDPG.of(
        env,
        MLP(hidden, env.num_actions),
        MLP(hidden, 1),
        student,
        reward_range=(-1.0, 0.0),
        by_success=True,
        features=_features,
    )
    target = len(TASKS) - 1
    return FetchCurriculum(
        actions=tuple(f"{100 * task.near:.0f}-{100 * task.far:.0f} cm" for task in TASKS[:target]),
        target=target,
        iterations=settings.iterations,
        threshold=0.9,
        trains_on_target=True,
        score_range=(0.0, 1.0),
        learner=learner,
        tasks=stack(TASKS),
    )


_RECIPES: dict[str, Changes] = {
    "thesis": {"episodes": 50, "width": 64, "mini_state": 200, "round_steps": 25},
    "thesis/narvekar": {"batch_size": 128},
    "learnability": {"power": 10.0},
    "plr": {"temperature": 1.0},
}
MJX, LINEAR = (
    Domain(
        partial(build, env),
        FetchSettings(),
        FetchStudent(),
        _RECIPES,
        test_students=2,
        libraries=libraries,
        budget=40,
    )
    for env, libraries in ((_mjx, ("mujoco-mjx",)), (_linear, ()))
)
