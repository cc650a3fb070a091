"""A domain: a learning process, its settings, and its budget."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rteach.aliases import OwnSettings, SettingValue
from rteach.process import Process
from rteach.settings import Settings
from rteach.storage.manifest import Aim
from rteach.teachers.fixed import TargetOnly
from rteach.teachers.teacher import Teacher

type Changes = Mapping[str, SettingValue]

BUDGET_FOR_DEEP_RL = 70  # lives


class Baseline(NamedTuple):
    """A student with no teacher, in a changed process: under a schedule, say.

    Attributes:
        summary: One line for `rteach list`.
        settings: Its defaults, whose keys start with its name.
        apply: From the process and those settings to the changed process.
        teacher: What picks the actions there. By default the student trains on the target.
        observes: What the change sees of the student, for the report's table of costs.
        evaluates: What it tries the student on, beside the target, for that table.
    """

    summary: str
    settings: Settings
    apply: Callable[[Any, OwnSettings], Process]
    teacher: type[Teacher] = TargetOnly
    observes: str | None = None
    evaluates: str | None = None


@dataclass(frozen=True)
class Domain:
    """A learning process with settings that a user can change, and a budget for its teachers.

    Attributes:
        build: From the `domain.` and the `student.` settings to a `Process`.
        settings: The defaults of the `domain.` keys.
        student: Those of the `student.` keys.
        recipes: Changes to learned teachers' settings, under `"RECIPE"` or `"RECIPE/METHOD"`, and
            to a rule's, under `"METHOD"`. No built-in domain changes the default recipe.
        test_students: The default of `evaluation.students`.
        methods: The default comparison, less any that the process lacks a function for.
        baselines: More methods, by name. One with the name of a built-in rule takes its place.
        draws: Student settings that differ between students by default, as `--set` takes them.
        aim: What tests compare and sweeps choose by: `"auc"`, or `"steps"` to the threshold.
        libraries: Packages, beyond rteach's own needs, whose versions its results depend on, or
            `"python"`.
        budget: Students' lives that a teacher may train on. The default recipe follows from it.
        student_spread: By what factor, either way, a student's learning rate may be wrong. A
            teacher then trains on such students.
        tasks_may_mislead: Progress on a task says nothing of its worth, as with sources of data
            that may be wrong. A teacher is then paid only for progress on the target.
    """

    build: Callable[[OwnSettings, OwnSettings], Process]
    settings: Settings = field(default_factory=Settings)
    student: Settings = field(default_factory=Settings)
    recipes: Mapping[str, Changes] = field(default_factory=dict)
    test_students: int = 10
    methods: Sequence[str] = (
        "pe-tasks",
        "pe-actions",
        "tscl",
        "exp3s",
        "learnability",
        "plr",
        "random",
        "target-only",
        "hand-built",
    )
    baselines: Mapping[str, Baseline] = field(default_factory=dict)
    draws: Mapping[str, str] = field(default_factory=dict)
    aim: Aim = "auc"
    libraries: Sequence[str] = ()
    budget: int = 1600
    student_spread: float = 1.0
    tasks_may_mislead: bool = False
