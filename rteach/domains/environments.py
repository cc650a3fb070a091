"""Curricula for a PPO student in anyone's gymnax or Brax environment."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from operator import attrgetter
from typing import Annotated, Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from pydantic import Field

from rteach.aliases import Environment, PyTree, SettingValue, Task
from rteach.domains.checks import MOST_ACTIONS
from rteach.domains.curriculum import Curriculum
from rteach.domains.domain import BUDGET_FOR_DEEP_RL, Domain
from rteach.domains.space_curriculum import baselines_in
from rteach.domains.task_effects import read_fields
from rteach.domains.task_sets import Target, Tasks, TaskSet, as_list, as_space, task_set
from rteach.errors import UsageError, at_most, known
from rteach.settings import Count, Settings
from rteach.students.actions import distribution_over
from rteach.students.distributions import Gaussian
from rteach.students.learner import Learner
from rteach.students.networks import ActorCritic, RecurrentActorCritic
from rteach.students.ppo import PPO, PPOSettings
from rteach.students.recurrent import RecurrentPPO
from rteach.task_spaces import TaskBox, TaskGenerator
from rteach_envs.brax import Brax, BraxParams

_EPISODE_LENGTH = 200
_STUDENT = {"updates": 4, "environments": 8, "minibatches": 4, "normalise_advantages": True}
_SCORE_EPISODES = 16


class CurriculumSettings(Settings):
    iterations: Count
    """The length of a student's life."""
    threshold: float
    """The mean return on the target at which a student needs no more teaching."""


class NetworkSettings(PPOSettings):
    width: Count = 64
    """Units in each hidden layer of the actor and the critic."""
    memory: Annotated[int, Field(ge=0, le=10_000)] = 0
    """Units of an LSTM under both; 0 for none."""


def gymnax_domain(
    env: Environment,
    tasks: Tasks,
    threshold: float,
    *,
    target: Target = None,
    test: Iterable[Task] | None = None,
    iterations: int = 30,
    names: Sequence[str] | None = None,
    network: nn.Module | None = None,
    student: Mapping[str, SettingValue] | None = None,
) -> Domain:
    """Make a curriculum for a PPO student, whose score is its mean return.

    Args:
        env: A gymnax environment. Observations may be any pytree. Actions may be `Discrete` or
            `Box` spaces, alone or in a `Tuple` or `Dict`, but not both discrete and continuous.
        tasks: Sets of its parameters, which differ only in numbers: a list, a `TaskBox`, a
            `TaskGenerator`, or a function from a key to one set.
        threshold: The return on the target at which a student needs no more teaching.
        target: One or several indices into a list of `tasks`, or one or several tasks on which no
            student trains. Its score is their mean. By default it is the last task of a list, or
            64 fixed samples of a space.
        test: Tasks for a last score, which no reward sees.
        iterations: The length of a student's life.
        names: One for each task of a list. By default they give the numbers that differ.
        network: A flax module from a batch of observations to `(logits, values)`, or to
            `((means, log_stds), values)`. One with a method `blank_memory` is recurrent.
        student: Changes to PPO's settings, as `{"updates": 2}`, or `{"memory": 64}` for an LSTM.

    Returns:
        The domain.

    Examples:
        >>> import gymnax, rteach
        >>> env, usual = gymnax.make("CartPole-v1")
        >>> domain = rteach.gymnax_domain(env, [usual.replace(gravity=g) for g in (2, 9.8)], 200)
        >>> domain.build(domain.settings, domain.student).actions
        ('gravity=2', 'gravity=9.8')
    """
    given = task_set(env, tasks, target, test, names)
    distribution = distribution_over(env.action_space(given.example))
    is_continuous = isinstance(distribution, Gaussian)
    outputs = (
        distribution.dimensions if isinstance(distribution, Gaussian) else distribution.actions
    )

    def usual_network(own: NetworkSettings) -> nn.Module:
        if own.memory:
            return RecurrentActorCritic(outputs, is_continuous, own.memory, (own.width,))
        return ActorCritic(outputs, is_continuous, (own.width, own.width))

    def build(settings: CurriculumSettings, own: Any) -> Curriculum:
        model = network or usual_network(own)
        kind = RecurrentPPO if hasattr(model, "blank_memory") else PPO
        learner = kind.of(env, model, own, example_task=given.example)
        return curriculum_of(given, learner.replace(tasks=given.tasks), settings)

    usual = _STUDENT | {"score_episodes": score_episodes(given)}
    usual |= {"frames": max(128, given.horizon)} if given.space else {}
    student_settings = (PPOSettings if network else NetworkSettings)().updated("student", usual)
    domain = Domain(
        build,
        CurriculumSettings(iterations=iterations, threshold=threshold),
        student_settings.updated("student", student or {}),
        test_students=2,
        budget=BUDGET_FOR_DEEP_RL,
    )
    if not given.space:
        return domain
    baselines = baselines_in(given.space)
    return replace(domain, methods=("pe-tasks", *baselines), baselines=baselines)


def score_episodes(given: TaskSet) -> int:
    """The usual number of episodes in a score, rounded up so that every target has as many."""
    return given.targets * -(-_SCORE_EPISODES // given.targets)


def curriculum_of(given: TaskSet, learner: Learner, settings: CurriculumSettings) -> Curriculum:
    if learner.settings.score_episodes % given.targets:
        raise UsageError(
            f"the target is {given.targets} tasks; make student.score_episodes a multiple of that"
        )
    learner = learner.replace(horizon=given.horizon)
    return given.curriculum(learner, settings.iterations, settings.threshold)


def brax_domain(
    env: Environment,
    tasks: Tasks,
    threshold: float,
    *,
    episode_length: int | None = None,
    **options: Any,
) -> Domain:
    """Make a curriculum over a Brax environment's physics, for a PPO student.

    Args:
        env: A Brax environment, with any wrappers.
        tasks: As for `gymnax_domain`, but a task is a dict of new values for fields of `env.sys`,
            as `{"opt.gravity": [0, 0, -2]}`.
        threshold: The return on the target at which a student needs no more teaching.
        episode_length: By default that of the environment's `EpisodeWrapper`, or else 200.
        **options: As for `gymnax_domain`.

    Returns:
        The domain.
    """
    brax = Brax(env)
    length = episode_length or brax.episode_length or _EPISODE_LENGTH

    def params(task: PyTree) -> PyTree:
        if not isinstance(task, Mapping):
            return task  # the index of a target
        return BraxParams(length, {path: jnp.asarray(x, float) for path, x in task.items()})

    if isinstance(space := as_space(tasks), TaskBox | TaskGenerator):
        finish = space.finish
        tasks = replace(space, finish=lambda task: params(finish(task)))
        _require_read(brax, tasks.task(tasks.sample(jax.random.key(0))))
    elif isinstance(tasks, Iterable) and (
        tasks := at_most(MOST_ACTIONS, "tasks", map(params, tasks))
    ):
        _require_read(brax, tasks[0])
    for name in ("target", "test"):
        if options.get(name) is not None:
            options[name] = list(map(params, as_list(options[name], f"{name} tasks")))
    return gymnax_domain(brax, tasks, threshold, **options)


def _require_read(brax: Brax, task: BraxParams) -> None:
    """Brax keeps two copies of most of a model, and each back end reads only one of them."""
    system = brax.env.sys
    paths = list(_array_paths(system))
    for path, value in task.changes.items():
        shape = attrgetter(known("array of env.sys:", path, paths))(system).shape
        if value.shape != shape:
            raise UsageError(f"{path} is {value.shape} in a task; give the shape {shape}")
    is_read = read_fields(brax, task)
    for path in (path for path, read in is_read.changes.items() if not read):
        namesakes = {p: attrgetter(p)(system) for p in paths if _last_word(p) == _last_word(path)}
        would = read_fields(brax, task.replace(changes=namesakes)).changes
        instead = (
            " or ".join(name for name, read in would.items() if read) or "a field that it does"
        )
        raise UsageError(
            f"Brax's {brax.env.backend} back end never reads {path}, so the tasks would not "
            f"change it; set {instead}"
        )


def _array_paths(node: PyTree, prefix: str = "") -> Iterator[str]:
    for name in (each.name for each in fields(node)):
        if isinstance(value := getattr(node, name), jax.Array):
            yield prefix + name
        elif is_dataclass(value):
            yield from _array_paths(value, f"{prefix}{name}.")


def _last_word(path: str) -> str:
    return path.replace(".", "_").rsplit("_", 1)[-1]
