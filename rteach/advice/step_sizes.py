"""Advice from the shipped step-size teacher."""

from typing import override

import jax
import jax.numpy as jnp
import numpy as np

from rteach.advice.advisor import Advisor, Arrays, on_host
from rteach.batching import select
from rteach.students.objectives import Classification
from rteach.teachers.pretrained import shipped_weights, step_size_factor
from rteach.teachers.step_sizes import ACTIONS, LossHistory


class StepSizeAdvisor(Advisor):
    def __init__(self) -> None:
        super().__init__("pretrained step-size", ACTIONS)

    @override
    def _step_factor(
        self,
        rate: np.ndarray,
        before: np.ndarray,
        after: np.ndarray,
        labels: np.ndarray | None,
        age: float | None,
    ) -> float:
        self._memory, factor = _step(self._memory, before, after, labels)
        return float(factor)


@on_host
def _step(
    memory: Arrays, before: jax.Array, after: jax.Array, labels: jax.Array | None
) -> tuple[Arrays, jax.Array]:
    if labels is not None:
        before, after = (Classification().losses(logits, labels) for logits in (before, after))
    history = new = LossHistory.of(before)
    if memory:
        history = LossHistory(**memory)._replace(examples=new.examples)
        if history.losses.shape != before.shape:  # They are other examples.
            history = history._replace(losses=new.changes, changes=new.changes)
    # A step may change nothing, so a student is new only if its losses are also not the last ones.
    is_new = jnp.all(before == after) & (jnp.any(before != history.losses) | (not memory))
    history = select(is_new, new, history.after_step(before, after))
    history, factor = step_size_factor(shipped_weights("step-size"), history)
    return history._asdict(), factor
