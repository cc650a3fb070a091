"""Curricula for a student from rejax."""

from collections.abc import Iterable, Sequence
from typing import Any

from rteach.aliases import Task
from rteach.domains.curriculum import Curriculum
from rteach.domains.domain import BUDGET_FOR_DEEP_RL, Domain
from rteach.domains.environments import CurriculumSettings, curriculum_of, score_episodes
from rteach.domains.task_sets import Target, as_space, task_set
from rteach.errors import UsageError
from rteach.students.rejax import Rejax, RejaxSettings


def rejax_domain(
    algorithm: Any,
    tasks: Iterable[Task],
    threshold: float,
    *,
    target: Target = None,
    test: Iterable[Task] | None = None,
    iterations: int = 30,
    names: Sequence[str] | None = None,
) -> Domain:
    """Make a curriculum for one of rejax's algorithms, whose score is its mean return.

    Args:
        algorithm: As `rejax.PPO.create(env=...)` makes it, with a gymnax environment.
        tasks: A list of sets of that environment's parameters.
        threshold: As for `gymnax_domain`.
        target: Likewise.
        test: Likewise.
        iterations: Likewise.
        names: Likewise.

    Returns:
        The domain.
    """
    if isinstance(algorithm, type) or not hasattr(algorithm, "train_iteration"):
        raise UsageError("give the student as `rejax.PPO.create(env=...)` makes it")
    if as_space(tasks):
        raise UsageError(
            "rejax gives all its environments one task; give a list of tasks, or use gymnax_domain"
        )
    given = task_set(algorithm.env, tasks, target, test, names)

    def build(settings: CurriculumSettings, student: RejaxSettings) -> Curriculum:
        learner = Rejax.of(algorithm, student, given.example, given.tasks)
        return curriculum_of(given, learner, settings)

    return Domain(
        build,
        CurriculumSettings(iterations=iterations, threshold=threshold),
        RejaxSettings(score_episodes=score_episodes(given)),
        test_students=2,
        budget=BUDGET_FOR_DEEP_RL,
        libraries=["rejax"],
    )
