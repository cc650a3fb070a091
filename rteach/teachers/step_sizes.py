"""What the shipped step-size teacher sees of a student, and when it may act.

It sees only how each step changed some examples' losses, as ratios, so it knows nothing of the
model, the optimiser or the size of the rate. It acts at every step at first, and then ever more
seldom. So a long life has few more decisions than a short one, and each rests on more steps.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp

from rteach.batching import select

DOUBLINGS = (-4.0, -2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0)
"""Each action multiplies the step size by 2 to this power."""
ACTIONS = tuple(f"times {2**power:.3g}" for power in DOUBLINGS)

_SIGNALS = 9
_AGE_IN_WAITS, _LONGEST_WAIT = 5, 64
_OLDEST = 500  # steps; the age that it sees stops here, as few in training were older
_TINY = 1e-20


class LossHistory(NamedTuple):
    """How a student's losses have moved so far, and what the teacher did about it."""

    losses: jax.Array  # [examples] after the last step
    changes: jax.Array  # [examples] in that step
    first_loss: jax.Array
    least_loss: jax.Array
    loss: jax.Array
    examples: jax.Array
    signals: jax.Array  # summed over the steps since the last decision
    earlier: jax.Array  # their means before that decision
    age: jax.Array  # steps
    waited: jax.Array  # steps since the last decision
    doublings: jax.Array  # [3] of the last two decisions, and of all together

    @classmethod
    def of(cls, losses: jax.Array, shown: jax.Array | None = None) -> Self:
        """Begin with a new student's losses, `[examples]`, or those of them that are `shown`."""
        loss, signals = losses.mean(where=shown) + _TINY, jnp.zeros(_SIGNALS)
        count = jnp.float32(len(losses)) if shown is None else shown.sum(dtype=jnp.float32)
        zeros, none = jnp.zeros_like(losses), jnp.int32(0)
        return cls(
            losses, zeros, loss, loss, loss, count, signals, signals, none, none, jnp.zeros(3)
        )

    def after_step(
        self, before: jax.Array, after: jax.Array, shown: jax.Array | None = None
    ) -> Self:
        """Take in the same examples' losses before and after one step."""

        def mean(x: jax.Array) -> jax.Array:
            return x.mean(where=shown)

        was, now = mean(before) + _TINY, mean(after) + _TINY
        changes = (after - before) / (was + now)
        size = jnp.sqrt(mean(changes**2) + _TINY)
        floor = 1e-3 * was  # Under this, a loss is as good as 0.
        relative = mean(abs(jnp.log((after + floor) / (before + floor))))
        # Steps that undo each other are too long. That shows only if the examples stay the same.
        are_same = mean(abs(before - self.losses)) <= 1e-3 * was
        agreement = mean(changes * self.changes) / size / jnp.sqrt(mean(self.changes**2) + _TINY)
        signals = [
            jnp.log(size + 1e-6) / 2 + 1.5,
            jnp.log(relative + 1e-6) / 2 + 1,
            3 * mean(changes) / size,
            3 * abs(mean(changes)) / size,
            mean(jnp.sign(changes)),
            2 * agreement * are_same,
            are_same,
            jnp.log(jnp.sqrt(mean((after / now - 1) ** 2)) + 0.01),
            jnp.log(now / was),
        ]
        return self._replace(
            losses=after,
            changes=changes,
            least_loss=jnp.minimum(self.least_loss, now),
            loss=now,
            signals=self.signals + jnp.array(signals),
            age=self.age + 1,
            waited=self.waited + 1,
        )

    @property
    def is_due(self) -> jax.Array:
        """Whether the teacher decides now."""
        wait = ((self.age - self.waited) // _AGE_IN_WAITS).clip(1, _LONGEST_WAIT)
        return (self.age == 0) | (self.waited >= wait)

    def features(self) -> jax.Array:
        """The teacher's observation: one vector."""
        overall = [
            self.age == 0,
            jnp.log1p(jnp.minimum(self.age, _OLDEST)) - 3,
            jnp.log(self.examples.clip(8, 256)) - 4,
            jnp.arcsinh(2 * jnp.log(self.loss / self.first_loss)),
            jnp.arcsinh(10 * jnp.log(self.loss / self.least_loss)),
        ]
        actions = jnp.arcsinh(self.doublings)
        return jnp.hstack([self._recent(), self.earlier, actions, *overall]).clip(-6, 6)

    def after_decision(self, action: jax.Array) -> tuple[Self, jax.Array]:
        """Return the record, and the factor on the step size. If none is due, nothing changes."""
        power, (last, _, total) = jnp.array(DOUBLINGS)[action], self.doublings
        decided = self._replace(
            signals=jnp.zeros(_SIGNALS),
            earlier=self._recent(),
            waited=jnp.int32(0),
            doublings=jnp.array([power, last, total + power]),
        )
        return select(self.is_due, (decided, 2**power), (self, jnp.float32(1)))

    def _recent(self) -> jax.Array:
        """The signals' means, but for the change in the loss, which counts in full."""
        means = self.signals / jnp.maximum(self.waited, 1)
        return means.at[-1].set(jnp.arcsinh(20 * self.signals[-1]))
