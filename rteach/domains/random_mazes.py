"""Random mazes: every student gets a new maze, with new starts."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from rteach.aliases import Task
from rteach.domains import maze
from rteach.domains.domain import Domain
from rteach.domains.grid import GridCurriculum
from rteach.domains.randomized import RandomizedProcess
from rteach.process import Codebooks, Process
from rteach.settings import Count, Settings
from rteach.students.learner import Episodes
from rteach.students.tabular import TabularSettings
from rteach_envs import random_maze
from rteach_envs.maze import DECAY, Floor, time_limit
from rteach_envs.random_maze import STARTS, DrawnParams, RandomMaze

_ENV = RandomMaze()


class RandomMazesSettings(Settings):
    iterations: Count = 100
    """The length of a student's life."""


class MazeLayout(NamedTuple):
    free: jax.Array
    floor: Floor
    way: jax.Array  # moves from the target's start to the goal


class RandomMazes(RandomizedProcess):
    """Scores are shares of the target's best, so that one threshold suits every maze."""

    typical: GridCurriculum

    def draw(self, key: jax.Array) -> MazeLayout:
        free, goal, starts = random_maze.draw(key)
        way = random_maze.distances(free, goal)[starts[0]]
        return MazeLayout(free, random_maze.floor_of(free, goal, starts), way)

    def within[T](self, params: MazeLayout, use: Callable[[Process], T]) -> T:
        cells = jnp.append(params.floor.starts, params.floor.goal)
        distances = jax.vmap(random_maze.distances, (None, 0))(params.free, cells)[:, cells]
        best = maze.best_score(params.way)
        own = _InOneMaze(**vars(self.typical), best=best).replace(
            tasks=DrawnParams(time_limit(params.way), floor=params.floor),
            landmarks=self.typical.places[cells],
            distances=distances,
            mastery=maze.mastery(distances[-1, :-1]) / best,
        )
        return use(own)

    def trial_codebooks(self) -> Codebooks:
        return Codebooks()


class _InOneMaze(GridCurriculum):
    best: jax.Array

    def task(self, action: jax.Array) -> Task:
        return self.tasks.replace(start=action)

    def measure(self, played: Episodes) -> jax.Array:
        return super().measure(played) / self.best

    def trial_codebooks(self) -> Codebooks:
        """None, since a cell's bearings differ from maze to maze."""
        return Codebooks()


def build(settings: RandomMazesSettings, student: TabularSettings) -> RandomMazes:
    typical = maze.curriculum(_ENV, settings.iterations, student).replace(
        actions=tuple(map(str, range(STARTS))), threshold=round(DECAY**2, 2), rows=None
    )
    return RandomMazes.like(typical)


DOMAIN = Domain(
    build,
    RandomMazesSettings(),
    TabularSettings(),
    recipes={
        "tscl": {"window": 2, "epsilon": 0.0},
        "exp3s": {"learning_rate": 0.1, "epsilon": 0.3},
        "learnability": {"episodes": 64, "power": 10.0},
        "plr": {"staleness": 0.7},
    },
    # pe-actions knows tasks by their numbers, which here mean nothing.
    methods=tuple(name for name in Domain.methods if name != "pe-actions"),
    budget=5000,
)
