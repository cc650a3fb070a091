"""Memory mazes: the teacher picks among sampled mazes, for a PPO student with an LSTM."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from rteach.batching import take
from rteach.domains.environments import gymnax_domain
from rteach.task_spaces import TaskGenerator
from rteach_envs.memory_maze import TIME_LIMIT, MazeParams, MemoryMaze, perfect_maze, random_maze

_TARGETS, _TESTS = 64, 256
_SHORTEST = 8  # moves from the start to the goal


def _held_out() -> list[MazeParams]:
    """Distinct mazes of corridors and dead ends, which scattered walls almost never make."""
    generator, mazes = np.random.default_rng(0), dict[tuple, tuple]()
    while len(mazes) < _TARGETS + _TESTS:
        walls, start, goal = maze = perfect_maze(generator, _SHORTEST)
        mazes[walls.tobytes(), start, goal] = maze
    parts = map(np.array, zip(*mazes.values(), strict=True))
    stacked = jax.device_get(jax.jit(jax.vmap(MazeParams.of))(*parts))
    return [take(stacked, number) for number in range(len(mazes))]


_MAZES = _held_out()
_DOMAIN = gymnax_domain(
    MemoryMaze(),
    TaskGenerator(random_maze, lambda maze: jnp.array([maze.wall_share, maze.goal_distance])),
    threshold=0.5,
    target=_MAZES[:_TARGETS],
    test=_MAZES[_TARGETS:],
    iterations=30,
    student={
        "memory": 32,
        "width": 32,
        "environments": 32,
        "frames": TIME_LIMIT,
        "updates": 6,
        "epochs": 2,
        "minibatches": 2,
        "learning_rate": 0.01,
    },
)
DOMAIN = replace(
    _DOMAIN,
    recipes={"plr": {"replay_share": 0.1}},
    test_students=8,
    budget=30,
)
