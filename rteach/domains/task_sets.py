"""From the tasks and the target that a user gives to a curriculum, for any learner."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from rteach._jax.tracing import in_words
from rteach.aliases import Environment, PyTree, Task
from rteach.batching import take
from rteach.domains.checks import MOST_ACTIONS
from rteach.domains.curriculum import Curriculum, ManyTargets, stack
from rteach.domains.space_curriculum import ACTIONS, SpaceCurriculum
from rteach.domains.task_effects import (
    described,
    read_fields,
    require_distinct,
    require_read,
    require_unseen,
)
from rteach.errors import UsageError, at_most
from rteach.importing import blamed_on
from rteach.settings import Settings
from rteach.students.learner import Learner
from rteach.students.ppo import PPO
from rteach.task_spaces import Sampler, TaskGenerator, TaskSpace

MOST_TARGETS = 1024
_DRAWN_TARGETS = 64

type Tasks = Iterable[Task] | TaskSpace | Callable[[jax.Array], Task]
type Target = int | Task | Iterable[int] | Iterable[Task] | None


class TaskSet(NamedTuple):
    example: Task
    horizon: int
    tasks: int
    """How many are listed; 0 for a space."""
    targets: int
    """How many tasks the target's score is the mean of."""
    space: TaskSpace | None
    curriculum: Callable[[Learner, int, float], Curriculum]
    """From a learner, the length of a life and the threshold."""


def task_set(
    env: Environment,
    tasks: Tasks,
    target: Target,
    test: Iterable[Task] | None,
    names: Sequence[str] | None,
) -> TaskSet:
    """Check the tasks, and raise if some would have no effect."""
    tests = [] if test is None else as_list(test, "test tasks")
    if not (space := as_space(tasks)):
        assert isinstance(tasks, Iterable)
        given = at_most(MOST_ACTIONS, "tasks", tasks)
        return _listed(env, given, -1 if target is None else target, tests, names)
    if names is not None:
        raise UsageError("sampled tasks have no names; leave `names` out")
    return _sampled(env, space, target, tests)


def as_space(tasks: Tasks) -> TaskSpace | None:
    """Return None for a list of tasks."""
    if isinstance(tasks, TaskSpace):
        return tasks
    return TaskGenerator(tasks) if callable(tasks) else None


def as_list(given: PyTree, what: str) -> list:
    """Return one task, or several, as a list."""
    is_one = isinstance(given, Mapping) or hasattr(given, "_fields")
    many = given if isinstance(given, Iterable) and not is_one else [given]
    if not (listed := at_most(MOST_TARGETS, what, many)):
        raise UsageError(f"there are no {what}; give at least one")
    return listed


def _listed(
    env: Environment,
    tasks: list[Task],
    target: Target,
    tests: list[Task],
    names: Sequence[str] | None,
) -> TaskSet:
    targets, count = as_list(target, "targets"), len(tasks)
    held_out = [each for each in targets if not _is_index(each)]
    if held_out and len(held_out) < len(targets):
        raise UsageError("the target mixes indices and tasks; give only one kind")
    for index in () if held_out else targets:
        if not -count <= index < count:
            raise UsageError(f"the target is task {index}, but there are {count} tasks")
    if not tasks:
        raise UsageError("there are no tasks; give at least one")
    _require_alike([*tasks, *held_out, *tests])
    require_distinct([*tasks, *held_out, *tests], read_fields(env, tasks[0]), count)
    require_unseen(tests, held_out)
    if len(actions := described(tasks) if names is None else tuple(names)) != count:
        raise UsageError(f"there are {count} tasks and {len(actions)} names; give one for each")
    rows = [count + n if held_out else int(each) % count for n, each in enumerate(targets)]
    stacked, test_tasks = stack([*tasks, *held_out]), stack(tests) if tests else None

    def curriculum(learner: Learner, iterations: int, threshold: float) -> Curriculum:
        fields = iterations, threshold, learner, stacked
        if len(rows) == 1:
            return Curriculum(actions, rows[0], *fields, test_tasks=test_tasks)
        many = ManyTargets(actions, count, *fields, jnp.array(rows), test_tasks=test_tasks)
        return many.replace(trains_on_target=not held_out)

    horizon = max(int(task.max_steps_in_episode) for task in [*tasks, *held_out, *tests])
    return TaskSet([*tasks, *held_out][rows[0]], horizon, count, len(rows), None, curriculum)


def _sampled(env: Environment, space: TaskSpace, target: Target, tests: list[Task]) -> TaskSet:
    def draw() -> Task:
        points = space.samples(_DRAWN_TARGETS, jax.random.key(0))
        jax.vmap(space.description)(points)
        return jax.vmap(space.task)(points)

    with blamed_on("the sampler of tasks, which must be jittable,"):
        drawn = jax.device_get(jax.jit(draw)())
    samples = [take(drawn, n) for n in range(_DRAWN_TARGETS)]
    targets = samples if target is None else as_list(target, "targets")
    if any(map(_is_index, targets)):
        raise UsageError("sampled tasks have no indices; give the target as a task, or a list")
    _require_alike([*samples, *targets, *tests])
    if len({int(task.max_steps_in_episode) for task in samples}) > 1:
        raise UsageError("the sampled tasks differ in max_steps_in_episode; give all the same")
    if not any(np.any(x != x[0]) for x in jax.tree.leaves(drawn)):
        raise UsageError("the sampler always gives the same task; draw with its key, in jax.random")
    require_read([*samples, *targets, *tests], read_fields(env, samples[0]))
    require_unseen(tests, targets)
    stacked, test_tasks = stack(targets), stack(tests) if tests else None
    trained_on = int(samples[0].max_steps_in_episode)

    def curriculum(learner: Learner, iterations: int, threshold: float) -> Curriculum:
        assert isinstance(learner, PPO)
        if learner.settings.frames < trained_on:
            raise UsageError(
                f"each rollout has new tasks, so student.frames must hold a whole episode; give "
                f"at least {trained_on}"
            )
        sampler = Sampler(Settings(), space, learner.settings.environments)
        fields = ACTIONS, len(ACTIONS), iterations, threshold, learner, stacked
        return SpaceCurriculum(*fields, sampler, test_tasks=test_tasks, graduates=False)

    horizon = max(int(task.max_steps_in_episode) for task in [samples[0], *targets, *tests])
    return TaskSet(samples[0], horizon, 0, len(targets), space, curriculum)


def _is_index(target: PyTree) -> bool:
    return isinstance(target, int | np.integer)


def _require_alike(tasks: list[Task]) -> None:
    for task in tasks:
        if not hasattr(task, "max_steps_in_episode"):
            raise UsageError(
                f"a task is a {type(task).__name__}; give the environment's parameters, as "
                "`env.default_params.replace(...)` makes them"
            )
    if len({jax.tree.structure(task) for task in tasks}) > 1:
        raise UsageError("the tasks differ in their keys or static fields; vary only numbers")
    shapes = {tuple(map(np.shape, jax.tree.leaves(task))): task for task in tasks}
    if len(shapes) > 1:
        one, other, *_ = (in_words(jax.tree.leaves(task)) for task in shapes.values())
        raise UsageError(f"the tasks differ in shape, as {one} and {other}; pad them to one size")
