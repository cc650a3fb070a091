"""Advice from the shipped step-size teacher."""

from typing import override

import jax
import jax.numpy as jnp
import numpy as np

from rteach.advice.advisor import Advisor, Arrays, on_host
from rteach.batching import select
from rteach.students.objectives import Classification
from rteach.teachers.pretrained import shipped_weights, step_size_factor
from rteach.teachers.step_sizes import ACTIONS, Watch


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
    watch = new = Watch.of(before)
    if memory:
        watch = Watch(**memory)._replace(examples=new.examples)
        if watch.losses.shape != before.shape:  # They are other examples.
            watch = watch._replace(losses=new.changes, changes=new.changes)
    # A step may change nothing, so a student is new only if its losses are also not the last ones.
    is_new = jnp.all(before == after) & (jnp.any(before != watch.losses) | (not memory))
    watch = select(is_new, new, watch.after_step(before, after))
    watch, factor = step_size_factor(shipped_weights("step-size"), watch)
    return watch._asdict(), factor
