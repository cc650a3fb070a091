"""CartPole physics: the teacher picks from a box of gravities, poles and motors, for PPO."""

from dataclasses import replace

import jax
import numpy as np
from gymnax.environments.classic_control.cartpole import CartPole, EnvParams

from rteach.batching import take
from rteach.domains.environments import gymnax_domain
from rteach.task_spaces import TaskBox

_TIME_LIMIT, _TARGETS, _TESTS = 100, 64, 256


def _consistent(task: EnvParams) -> EnvParams:
    """gymnax keeps two fields that follow from the others, and does not derive them."""
    return task.replace(
        total_mass=task.masscart + task.masspole, polemass_length=task.masspole * task.length
    )


BOX = TaskBox(
    EnvParams(max_steps_in_episode=_TIME_LIMIT),
    {
        "gravity": (0.3, 300.0, "log"),
        "length": (0.02, 20.0, "log"),
        "force_mag": (0.1, 300.0, "log"),
        "masspole": (0.03, 3.0, "log"),
    },
    _consistent,
)


def _held_out() -> list[EnvParams]:
    points = np.random.default_rng(0).random((_TARGETS + _TESTS, BOX.dimensions), np.float32)
    stacked = jax.device_get(jax.jit(jax.vmap(BOX.task))(points))
    return [take(stacked, number) for number in range(len(points))]


_TASKS = _held_out()
_DOMAIN = gymnax_domain(
    CartPole(),
    BOX,
    threshold=95,
    target=_TASKS[:_TARGETS],
    test=_TASKS[_TARGETS:],
    iterations=30,
    student={
        "width": 32,
        "environments": 16,
        "frames": _TIME_LIMIT,
        "updates": 2,
        "learning_rate": 0.01,
    },
)
DOMAIN = replace(
    _DOMAIN,
    recipes={
        "plr": {"replay_share": 0.03},
        "learnability": {"replay_share": 0.1},
        "alp-gmm": {"random_share": 0.9},
    },
    test_students=8,
    budget=60,
)
