"""Four Rooms: the teacher picks where a convolutional PPO student starts."""

from functools import lru_cache
from typing import Annotated

import jax
import jax.numpy as jnp
from pydantic import AfterValidator, Field

from rteach.domains.domain import Domain
from rteach.domains.grid import GridCurriculum, Rows
from rteach.settings import Count, Settings
from rteach.students.networks import GridActorCritic
from rteach.students.ppo import PPO, PPOSettings
from rteach_envs.four_rooms import THESIS_ROOMS, FourRooms
from rteach_envs.layout import Layout

_SMALLEST, _LARGEST = 7, 50  # for the convolutions, and for a table of all observations


def _fits(rows: tuple[str, ...]) -> tuple[str, ...]:
    if not all(_SMALLEST <= side <= _LARGEST for side in (len(rows), len(rows[0]))):
        raise ValueError(
            f"it is {len(rows)} by {len(rows[0])}; give each side {_SMALLEST} to {_LARGEST} cells"
        )
    return rows


class RoomsSettings(Settings):
    layout: Annotated[Rows, AfterValidator(_fits)] = tuple(THESIS_ROOMS.split())
    """A text file with the rooms."""
    iterations: Count = 50
    """The length of a student's life."""


class RoomsStudent(PPOSettings):
    hidden_layers: Annotated[int, Field(ge=1, le=100)] = 1
    """Tanh layers of 64 units in the actor and in the critic."""


@lru_cache
def _rooms(layout: Layout) -> tuple[FourRooms, jax.Array]:
    env = FourRooms(layout, numbered=True)
    return env, jax.jit(jax.vmap(env.picture))(jnp.arange(env.poses))


def build(settings: RoomsSettings, student: RoomsStudent) -> GridCurriculum:
    env, pictures = _rooms(Layout(settings.layout))
    learner = PPO.of(
        env, GridActorCritic(env.num_actions, student.hidden_layers), student, pictures
    )
    places = env.cells.repeat(env.poses // len(env.cells), axis=0)
    return GridCurriculum.of(learner, places, settings.iterations, threshold=0.6, mastery=0.5)


DOMAIN = Domain(
    build,
    RoomsSettings(),
    RoomsStudent(),
    recipes={
        "thesis": {"episodes": 90, "width": 64, "batch_size": 128, "round_steps": 50},
        "thesis/l2t": {"batch_size": 256},
        "tscl": {"window": 4},
        "exp3s": {"learning_rate": 0.1},
        "learnability": {"episodes": 64, "power": 10.0},
        "plr": {"temperature": 0.1},
    },
    test_students=2,
    budget=90,
)
