"""A learning process that stands in for a user's loop, so that any method runs on it unchanged."""

from typing import NamedTuple, override

import jax
import numpy as np
from flax import struct

from rteach.aliases import Weights
from rteach.errors import UsageError
from rteach.process import Behavior, Codebooks, Process, Trial, View


class Report(NamedTuple):
    """What the user says of the student now, as `Advisor.advise` describes it."""

    scores: jax.Array
    success: jax.Array
    errors: jax.Array
    descriptions: jax.Array
    inputs: jax.Array
    outputs: jax.Array
    context: jax.Array
    parameters: jax.Array


class Reported(Process):
    """Its student is a report, and to train is to take the next one."""

    report: Report | None = None
    books: Codebooks = struct.field(default_factory=Codebooks)
    behaves_by_task: bool = struct.field(pytree_node=False, default=False)

    @override
    def init(self, key: jax.Array) -> Report | None:
        return self.report

    @override
    def train(self, student: Report, action: jax.Array, key: jax.Array) -> Report | None:
        return self.report

    @override
    def score(self, student: Report, action: jax.Array, key: jax.Array) -> jax.Array:
        return student.scores[action]

    @override
    def behavior(self, student: Report, view: View, key: jax.Array) -> Behavior:
        return Behavior(student.inputs, student.outputs)

    @override
    def trial(
        self, student: Report, action: jax.Array, episodes: int, pairs: int, key: jax.Array
    ) -> Trial:
        row = action if self.behaves_by_task else ...
        seen = Behavior(student.inputs[row], student.outputs[row])
        return Trial(student.scores[action], student.success[action], student.errors[action], seen)

    @override
    def codebooks(self, view: View) -> Codebooks:
        return self.books

    @override
    def trial_codebooks(self) -> Codebooks:
        return self.books

    @override
    def description(self, student: Report, action: jax.Array) -> jax.Array:
        return student.descriptions[action]

    @override
    def context(self, student: Report) -> jax.Array:
        return student.context

    @override
    def parameters(self, student: Report) -> Weights:
        return student.parameters

    def checked(self, arrays: dict[str, np.ndarray]) -> Report:
        """Return a report of `arrays`, with zeros for any that are missing."""
        tasks, filled = len(self.task_names), {}
        sets = ("tasks", "pairs") if self.behaves_by_task else ("pairs",)
        axes = dict.fromkeys(Report._fields[:3], ("tasks",)) | {
            "descriptions": ("tasks", "features"),
            "inputs": sets if self.books.inputs is not None else (*sets, "features"),
            "outputs": sets if self.books.outputs is not None else (*sets, "features"),
            "context": ("features",),
            "parameters": ("parameters",),
        }
        sizes = {"tasks": tasks, "pairs": 1}
        if "inputs" in arrays and arrays["inputs"].ndim >= len(sets):
            sizes["pairs"] = max(arrays["inputs"].shape[len(sets) - 1], 1)
        for name, names in axes.items():
            if (array := arrays.get(name)) is None:
                least = int(name not in ("descriptions", "context"))
                array = np.zeros([sizes.get(axis, least) for axis in names], np.float32)
            elif array.shape != (*map(sizes.get, names, array.shape),) or array.ndim != len(names):
                wanted = ", ".join(f"{sizes[n]} {n}" if n in sizes else n for n in names)
                raise UsageError(f"`{name}` has the shape {array.shape}; give [{wanted}]")
            filled[name] = array
        if filled["success"].min() < 0 or filled["success"].max() > 1:
            raise UsageError("`success` is outside 0 to 1; give the share that succeeded")
        for name, book in self.books._asdict().items():
            if book is not None:
                if not np.isin(filled[name], np.arange(len(book))).all():
                    raise UsageError(f"`{name}` are codes here; give each as 0 to {len(book) - 1}")
                filled[name] = filled[name].astype(np.int32)
        return Report(**filled)  # type: ignore[arg-type]
