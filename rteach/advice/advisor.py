"""The interface through which a teacher steers a loop that knows nothing of JAX."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from rteach._jax.products import UNFUSED_PRODUCTS
from rteach.batching import by_path, with_arrays
from rteach.domains.step_size import FLOAT_LIMITS
from rteach.errors import UsageError

type Arrays = dict[str, Any]


class Advisor:
    """A teacher for a loop of your own, from `pretrained`, `load_teacher` or `advisor`.

    It follows one student, so call it once before each iteration, and do as it says. It runs on the
    CPU, and compiles in its first two calls.

    Attributes:
        name: The method's.
        actions: The name of each action. It is empty until their number is known.
        seed: That of a saved teacher, or of a rule's random choices.
    """

    def __init__(self, name: str, actions: tuple[str, ...] = (), seed: int = 0) -> None:
        self.name, self.actions, self.seed = name, actions, seed
        self._memory: Arrays = {}
        self._calls = 0  # It never goes back, so each student gets other random choices.

    def advise(
        self,
        inputs: ArrayLike | None = None,
        outputs: ArrayLike | None = None,
        context: ArrayLike | None = None,
        age: float | None = None,
        *,
        scores: ArrayLike | None = None,
        success: ArrayLike | None = None,
        errors: ArrayLike | None = None,
        descriptions: ArrayLike | None = None,
        parameters: ArrayLike | None = None,
    ) -> Any:
        """Return the next action, as an index into `actions`; from `alp-gmm`, a point in the box.

        Give what the method reads. It names any array that it lacks, and only checks the others.
        `tasks` are the actions and then, if it is none of them, the target.

        Args:
            inputs: `[pairs, features]` As the domain's `behavior` gives them. For `pe-tasks`,
                `[tasks, pairs, features]`, as its `trial` does.
            outputs: Likewise.
            context: `[features]` As the domain's `context` gives it.
            age: For a saved teacher, the share of the student's life that has passed. By default,
                and for any other teacher, it counts the calls.
            scores: `[tasks]` Higher is better. For `alp-gmm`, the one return at its last point.
            success: `[tasks]` The share of episodes or examples that succeeded.
            errors: `[tasks]` TD errors, or losses.
            descriptions: `[tasks, features]` What each task is.
            parameters: `[parameters]` All of the student's, for `narvekar`.
        """
        given = {
            "inputs": inputs,
            "outputs": outputs,
            "context": context,
            "age": age,
            "scores": scores,
            "success": success,
            "errors": errors,
            "descriptions": descriptions,
            "parameters": parameters,
        }
        return self._advise(finite(**{name: x for name, x in given.items() if x is not None}))

    def step_size(
        self,
        rate: float,
        before: ArrayLike,
        after: ArrayLike,
        labels: ArrayLike | None = None,
        age: float | None = None,
    ) -> float:
        """Return the next step size. Call it before every step.

        Args:
            rate: The present one.
            before: `[examples, classes]` The logits before the last step. To begin with a new
                student, give the same as `after`.
            after: `[examples, classes]` Those of the same examples after it. They must not be just
                the batch that it trained on.
            labels: `[examples]` Whole numbers from 0. The shipped teacher can do without them: give
                it each example's loss, `[examples]`, in place of the logits.
            age: As for `advise`. The shipped teacher needs none.
        """
        arrays = finite(rate=rate, before=before, after=after, age=age or 0)
        before, after = arrays["before"], arrays["after"]
        if arrays["rate"].ndim or not arrays["rate"] > 0:
            raise UsageError(f"the rate is {rate}; give one number above 0")
        if labels is None:
            _require_losses(before, after)
        else:
            labels = _checked_labels(before, after, np.asarray(labels))
        factor = self._step_factor(arrays["rate"], before, after, labels, age)
        return min(max(float(rate) * factor, FLOAT_LIMITS[0]), FLOAT_LIMITS[1])

    def reset(self) -> None:
        """Forget the student, to teach a new one."""
        self._memory = {}

    def state_dict(self) -> dict[str, np.ndarray]:
        """Return all that it remembers, as arrays that `numpy.savez` can store."""
        state = {"name": self.name, "calls": self._calls, **self._memory}
        return {name: np.array(value) for name, value in state.items()}

    def load_state_dict(self, state: Mapping[str, ArrayLike]) -> None:
        """Go on as the advisor that gave `state` would.

        Args:
            state: From `state_dict` of an advisor that was made alike, or from `numpy.load`.
        """
        arrays = {name: np.array(value) for name, value in state.items()}
        if (name := str(arrays.pop("name", "no advisor"))) != self.name:
            raise UsageError(f"that state is of {name}, and this advisor is {self.name}")
        self._calls, self._memory = int(arrays.pop("calls")), arrays

    def _advise(self, arrays: dict[str, np.ndarray]) -> Any:
        raise UsageError("this teacher sets step sizes; call its `step_size`")

    def _step_factor(
        self,
        rate: np.ndarray,
        before: np.ndarray,
        after: np.ndarray,
        labels: np.ndarray | None,
        age: float | None,
    ) -> float:
        raise UsageError('this teacher does not set step sizes; take pretrained("step-size")')


def on_host(function: Callable) -> Callable:
    """Compile `function` for the CPU, since a trip to an accelerator would take longer than it."""
    compiled, cpu = jax.jit(function, compiler_options=UNFUSED_PRODUCTS), jax.devices("cpu")[0]

    def call(*arguments: object) -> Any:
        with jax.default_device(cpu):
            return compiled(*arguments)

    return call


def restored[Tree](blank: Tree, memory: Arrays) -> Tree:
    """Return `memory` in the structure of `blank`, or raise if their shapes differ."""
    if jax.tree.map(np.shape, by_path(blank)) != jax.tree.map(np.shape, memory):
        raise UsageError(
            "the arrays have other shapes than before; keep them, or call `reset` for a new student"
        )
    return with_arrays(blank, memory)


def finite(**named: ArrayLike) -> dict[str, np.ndarray]:
    """Return copies of the arguments in 32 bits, or raise an error that names one at fault."""
    arrays = {}
    for name, value in named.items():
        try:
            with np.errstate(over="ignore"):
                arrays[name] = np.asarray(value).astype(np.float32)
        except (ValueError, TypeError, RuntimeError) as error:
            raise UsageError(f"`{name}` is no array of numbers ({error})") from None
        if not np.isfinite(arrays[name]).all():
            raise UsageError(f"`{name}` is not finite (NaN or infinity); has the student diverged?")
    if "age" in arrays and (arrays["age"].ndim or not 0 <= arrays["age"] <= 1):
        raise UsageError(f"the age is {arrays['age']}; give the share of a life, from 0 to 1")
    return arrays


def _require_losses(before: np.ndarray, after: np.ndarray) -> None:
    if not (before.shape == after.shape == (after.size,) and after.size > 1):
        raise UsageError(
            f"`before` and `after` are {before.shape} and {after.shape}; give each the losses of "
            "the same two or more examples, or give logits and `labels`"
        )
    if min(before.min(), after.min()) < 0:
        raise UsageError("a loss is negative; shift the losses so that the least possible is 0")


def _checked_labels(before: np.ndarray, after: np.ndarray, labels: np.ndarray) -> np.ndarray:
    if not (labels.size and before.shape == after.shape == (labels.size, *before.shape[-1:])):
        raise UsageError("give logits of shape [examples, classes] twice, and a label for each")
    if labels.ndim != 1 or not np.isin(labels, np.arange(after.shape[1])).all():
        raise UsageError(f"each label must be a whole number from 0 to {after.shape[1] - 1}")
    return labels.astype(np.int32)
