"""A domain: a learning process, its settings, and the teacher's settings that suit it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from rteach.process import Process
from rteach.settings import Settings

Changes = Mapping[str, Any]

# With no learning progress in its reward, a teacher has to look much further ahead.
FOR_SPARSE_REWARDS: Changes = {"discount": 0.95, "return_steps": 8}


@dataclass(frozen=True)
class Domain:
    build: Callable[[Any, Any], Process]
    """The process, from the `domain.` and the `student.` settings."""
    settings: Settings
    student: Settings
    recipes: Mapping[str, Changes] = field(default_factory=dict)
    """Changes to the teacher's settings, under `recipe` or `recipe/method`."""
    test_students: int = 1
