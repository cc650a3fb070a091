"""Recipes set the teacher and its training. They never touch the student, tasks or AUC."""

from collections.abc import Callable
from typing import NamedTuple

from rteach.domains.domain import Changes, Domain
from rteach.mdp.rewards import as_reward
from rteach.process import Process
from rteach.teachers.settings import TrainingSettings

_LIVES_IN_A_ROW = 100  # Students are taught side by side once there are more lives than this.

# So few lives cannot show what an action does later, so the teacher seeks only its next progress.
# That is mostly noise, so it learns gently, and trusts the chosen task's more than the target's.
_TOO_FEW_TO_PLAN = 30
_GREEDY: Changes = {
    "reward": "matiisen",
    "discount": 0.0,
    "task_progress": 9.0,
    "target_progress": 4.0,
    "updates": 2,
    "weight_decay": 5.0,
    "epsilon_floor": 0.1,
}


class Recipe(NamedTuple):
    summary: str
    fixed: Callable[[Domain], Changes]
    """Its changes to the thesis's settings, whatever the budget."""
    derived: Callable[[TrainingSettings, Domain, Process], Changes]
    """Those that follow from the budget and the reward, which a user may have changed."""


def _fixed(domain: Domain) -> Changes:
    return {
        "episodes": domain.budget,
        "student_spread": domain.student_spread,
        # Either sums to what the domain aims at: the steps to the threshold, or the AUC lost.
        "reward": "lp" if domain.aim == "steps" else "regret",
        "target_progress": 6.0,
        "relative_scores": True,
        "easiest_first": False,
        "scale_inputs": True,
        "sharp_view": True,
        "pooling": "mean",
        "sees_age": True,
        "layer_norm": True,
        "dueling": True,
        "double": True,
        "batch_size": 64,
        "replay_lives": 352,
        "learning_rate": 4e-3,
        "learning_rate_end": 0.0,
        "reward_scale": 0.2,
        "tau": 0.05,
        "epsilon": 1.0,
        "epsilon_decay": 0.997,
        "epsilon_floor": 0.05,
    }


def _derived(settings: TrainingSettings, domain: Domain, process: Process) -> Changes:
    lives, reward = settings.episodes, as_reward(settings.reward)
    students = min(max(lives // _LIVES_IN_A_ROW, 1), 16)
    changes = {
        "students": students,
        "updates": max(4 // students, 1),
        "round_steps": max(25 * students, 100),
        "validation_students": 10 if students >= 4 else 0,
        # With few lives, a teacher with large weights fits their luck.
        "weight_decay": round(100 / lives, 3),
        **(_looking_ahead(lives, process) if lives > _TOO_FEW_TO_PLAN else _GREEDY),
    }
    if domain.tasks_may_mislead:
        changes |= {"task_progress": 0.0, "target_progress": 30.0}
    if reward and not reward.uses_progress:  # Nothing then hints at what pays later.
        changes |= {"discount": 0.95, "return_steps": 8}
    return changes


def _looking_ahead(lives: int, process: Process) -> Changes:
    horizon = min(lives**0.5 / 2 + 0.5, 20)  # in iterations; more lives support a longer one
    stickiness = max(1 - lives / 200, 0)
    return {
        "discount": round(1 - 1 / horizon, 3),
        # Progress on a task is a hint at later gains, which a far-sighted teacher needs less.
        "task_progress": round(8 / horizon, 2),
        # An action may pay only if it is kept up, and in few lives that seldom happens by chance.
        "stickiness": round(stickiness, 2),
        "return_steps": min(max(round(1 / (1 - stickiness)), 2), 4),
        # A student that is stuck costs as much as several that learn.
        "life_limit": max(20, 2 * process.iterations // 5) if process.graduates else 0,
    }


RECIPES = {
    "default": Recipe(
        "one for every domain, which follows from its budget of lives", _fixed, _derived
    ),
    "thesis": Recipe(
        "Algorithm 1 of the thesis, with its authors' settings", lambda _: {}, lambda *_: {}
    ),
}
