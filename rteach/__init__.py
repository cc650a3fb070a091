"""Reinforcement teaching in JAX: teachers that learn to steer other learners."""

from rteach._version import __version__
from rteach.api import available, check, compare, evaluate, load, load_teacher, plot, report, sweep
from rteach.errors import UsageError

__all__ = [
    "UsageError",
    "__version__",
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
