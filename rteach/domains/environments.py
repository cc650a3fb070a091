"""Curricula for a PPO student in anyone's gymnax or Brax environment."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
from gymnax.environments import spaces

from rteach.domains.curriculum import Curriculum, stack
from rteach.domains.domain import FOR_COSTLY_STUDENTS, Domain, in_score_units
from rteach.errors import UsageError
from rteach.settings import Count, Settings
from rteach.students.networks import ActorCritic
from rteach.students.ppo import PPO, PPOSettings
from rteach_envs.brax import Brax, BraxParams

_STUDENT = PPOSettings(
    updates=4, environments=8, minibatches=4, normalise_advantages=True, score_episodes=16
)


class CurriculumSettings(Settings):
    iterations: Count
    """The length of a student's life."""
    threshold: float
    """The mean return on the target at which a student needs no more teaching."""


def gymnax_domain(
    env: Any,
    tasks: Sequence[Any],
    threshold: float,
    *,
    target: int = -1,
    iterations: int = 30,
    network: Any = None,
    student: Mapping[str, Any] | None = None,
) -> Domain:
    """A curriculum whose `tasks` are sets of the environment's parameters.

    `target` is an index into them. `network` is a flax module as `PPO` takes it, and `student`
    holds changes to `PPOSettings`.
    """
    if not -len(tasks) <= target < len(tasks):
        raise UsageError(f"the target is task {target}, but there are {len(tasks)} tasks")
    if len({jax.tree.structure(task) for task in tasks}) > 1:
        raise UsageError("the tasks differ in their keys or static fields; vary only numbers")
    if network is None:
        space = env.action_space(tasks[target])
        continuous = isinstance(space, spaces.Box)
        network = ActorCritic(space.shape[0] if continuous else space.n, continuous)
    horizon, stacked = int(max(task.max_steps_in_episode for task in tasks)), stack(tasks)

    def build(settings: CurriculumSettings, student: PPOSettings) -> Curriculum:
        return Curriculum(
            actions=tuple(map(str, range(len(tasks)))),
            target=target % len(tasks),
            iterations=settings.iterations,
            threshold=settings.threshold,
            learner=PPO.of(env, network, student).replace(horizon=horizon),
            tasks=stacked,
        )

    return Domain(
        build,
        CurriculumSettings(iterations=iterations, threshold=threshold),
        _STUDENT.updated("student", student or {}),
        {"default": in_score_units(FOR_COSTLY_STUDENTS, threshold)},
        test_students=2,
    )


def brax_domain(
    env: Any,
    tasks: Sequence[Mapping[str, Any]],
    threshold: float,
    *,
    episode_length: int = 200,
    **options: Any,
) -> Domain:
    """As `gymnax_domain`. A task gives new values for fields of `env.sys`, as `opt.gravity`."""
    params = [BraxParams(episode_length, dict(task)) for task in tasks]
    return gymnax_domain(Brax(env), params, threshold, **options)
