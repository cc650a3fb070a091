"""The interface that learned and fixed teachers share."""

from abc import ABC, abstractmethod
from typing import Any

import jax
from flax import struct

from rteach.mdp.mdp import Transition


class TeacherState(struct.PyTreeNode):
    """With only its weights filled in, a teacher acts greedily and cannot learn."""

    weights: Any = None
    epsilon: jax.Array | float = 0.0
    memory: Any = None


class Teacher(struct.PyTreeNode, ABC):
    """Observations, actions and transitions have a leading axis over the teacher's students."""

    def init(self, observations: Any, key: jax.Array) -> TeacherState:
        return TeacherState()

    @abstractmethod
    def act(self, state: TeacherState, observations: Any, key: jax.Array) -> jax.Array: ...

    def update(
        self, state: TeacherState, step: Transition, spent: jax.Array, key: jax.Array
    ) -> TeacherState:
        """Learn from one step. `spent` is the share of training that has passed.

        If every student's step is a first step, the weights must stay as they are.
        """
        return state
