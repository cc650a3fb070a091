"""Maze: the teacher picks where a tabular student starts."""

from decimal import ROUND_DOWN, Context
from functools import lru_cache
from typing import Annotated

import jax.numpy as jnp
import numpy as np
from pydantic import AfterValidator

from rteach.domains.domain import Domain
from rteach.domains.grid import GridCurriculum, Rows
from rteach.settings import Count, Settings
from rteach.students.tabular import Tabular, TabularSettings
from rteach_envs.layout import Layout
from rteach_envs.maze import DECAY, THESIS_MAZE, Maze

# The environment is a static field, so equal layouts must share one to share compilations.
_maze = lru_cache(Maze)


_LONGEST_PATH = 2000  # twice as far, and the student's values are too small for 32-bit floats


def _within_reach(rows: tuple[str, ...]) -> tuple[str, ...]:
    if (path := Layout(rows).shortest_path) > _LONGEST_PATH:
        raise ValueError(
            f"the goal is {path:,} moves from start 0; bring it within {_LONGEST_PATH:,}"
        )
    return rows


class MazeSettings(Settings):
    layout: Annotated[Rows, AfterValidator(_within_reach)] = tuple(THESIS_MAZE.split())
    """A text file with the maze."""
    iterations: Count = 100
    """The length of a student's life."""


def build(settings: MazeSettings, student: TabularSettings) -> GridCurriculum:
    layout = Layout(settings.layout)
    env = _maze(layout)
    horizon = env.default_params.max_steps_in_episode
    learner = Tabular(env, horizon, student, jnp.asarray(env.cells, jnp.float32))

    # A little under that path's score, so that rounding in a mean cannot hide it.
    two_steps_over = DECAY ** (layout.shortest_path + 1) * (1 - 2e-5)
    threshold = float(Context(4, ROUND_DOWN).create_decimal_from_float(two_steps_over))
    to_goal = layout.distances(layout.goal)
    best_scores = DECAY ** np.array([to_goal[cell] - 1 for cell in layout.starts.values()])
    mastery = np.minimum(0.7, 0.9 * best_scores)
    return GridCurriculum.of(learner, settings.iterations, threshold, mastery)


DOMAIN = Domain(
    build,
    MazeSettings(),
    TabularSettings(),
    recipes={
        "thesis/pe-values": {"learning_rate": 0.005},
        "thesis/narvekar": {"batch_size": 128},
        "thesis/l2t": {"batch_size": 128, "learning_rate": 0.005},
    },
    test_students=10,
)
