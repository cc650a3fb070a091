"""Reinforcement teaching in JAX: teachers that learn to steer other learners."""

from rteach.api import available, compare, evaluate, load, report
from rteach.errors import UsageError

__all__ = ["UsageError", "available", "compare", "evaluate", "load", "report"]
