"""The state of a teacher's episode, which is one student's life."""

from typing import Any

import jax
from flax import struct


class EpisodeState(struct.PyTreeNode):
    student: Any
    is_new: jax.Array  # [] the student has not been observed yet, so `observation` is blank
    iteration: jax.Array  # [] iterations trained so far
    action: jax.Array  # [] the last one, -1 before the first
    task_score: jax.Array  # [] on the last action's task
    target_score: jax.Array  # []
    target_gain: jax.Array  # [] its change in the last iteration
    last_scores: jax.Array  # [actions + 1] each task's latest score, NaN until it has one
    graduated: jax.Array  # [] the target score has reached the threshold
    observation: Any  # what the teacher sees
