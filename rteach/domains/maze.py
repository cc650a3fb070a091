"""Maze: the teacher picks where a tabular student starts."""

from decimal import ROUND_DOWN, Context
from functools import lru_cache
from typing import Annotated, Any

import jax.numpy as jnp
from pydantic import AfterValidator

from rteach.aliases import PyTree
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


def curriculum(env: Maze, iterations: int, student: TabularSettings) -> GridCurriculum:
    layout, horizon = env.layout, env.default_params.max_steps_in_episode
    learner = Tabular(env, horizon, student, jnp.asarray(env.cells.astype("float32")))
    # A little under that path's score, so that rounding in a mean cannot hide it.
    two_steps_over = best_score(layout.shortest_path + 2) * (1 - 2e-5)
    threshold = float(Context(4, ROUND_DOWN).create_decimal_from_float(two_steps_over))
    to_goal = layout.landmark_distances[-1, :-1]
    return GridCurriculum.of(learner, env.cells, iterations, threshold, mastery(to_goal))


def best_score(moves: Any) -> PyTree:
    return DECAY ** (moves - 1)


def mastery(moves: Any) -> PyTree:
    return (0.9 * best_score(moves)).clip(max=0.7)


def build(settings: MazeSettings, student: TabularSettings) -> GridCurriculum:
    return curriculum(_maze(Layout(settings.layout)), settings.iterations, student)


DOMAIN = Domain(
    build,
    MazeSettings(),
    TabularSettings(),
    recipes={
        "tscl": {"window": 2},
        "exp3s": {"learning_rate": 3.0},
        "learnability": {"episodes": 64, "power": 10.0},
        "thesis/pe-values": {"learning_rate": 0.005},
        "thesis/narvekar": {"batch_size": 128},
        "thesis/l2t": {"batch_size": 128, "learning_rate": 0.005},
    },
)
