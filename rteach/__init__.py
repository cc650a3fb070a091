"""Reinforcement teaching in JAX: teachers that learn to steer other learners."""

from rteach.api import available, check, compare, evaluate, load, load_teacher, plot, report, sweep
from rteach.errors import UsageError

__all__ = [
    "UsageError",
    "available",
    "check",
    "compare",
    "evaluate",
    "load",
    "load_teacher",
    "plot",
    "report",
    "sweep",
]
