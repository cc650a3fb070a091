"""A saved teacher, for a training loop that knows nothing of JAX."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rteach.domains import step_size
from rteach.errors import UsageError, known
from rteach.importing import blamed_on
from rteach.mdp.observations import MiniState, scaled_age
from rteach.process import Behavior, Codebooks
from rteach.storage.folder import RunFolder
from rteach.storage.weights import SavedTeachers
from rteach.teachers.networks import QNetwork
from rteach.teachers.settings import TeacherSettings

_EMBEDDERS = ("pe-actions", "pe-values")


class Advisor:
    """The greedy teacher of one seed. It runs on the CPU, and compiles once for each shape."""

    def __init__(self, run: Path, method: str, seed: int | None) -> None:
        folder = RunFolder(run)
        manifest, method = folder.manifest(), known("method that can advise:", method, _EMBEDDERS)
        if manifest.trained_in or method not in manifest.methods:
            raise UsageError(f"{run} trained no {method} teachers; give a run that did")
        if manifest.process.coded:
            raise UsageError(f"teachers of {manifest.domain} read codebooks; use rteach evaluate")
        saved = SavedTeachers(folder, method)
        self.seed = saved.best_seed() if seed is None else seed
        saved.require([self.seed])
        self.actions = tuple(manifest.process.actions)
        """The name of each action."""
        self._settings = TeacherSettings.model_validate(manifest.methods[method])
        self._network = QNetwork.of(self._settings, len(self.actions), manifest.process.target)
        weights = jax.tree.map(lambda x: x[0], saved.load([self.seed]).weights)
        self._weights = jax.device_put(weights, jax.devices("cpu")[0])
        self._choose, self._choose_step = jax.jit(self._best), jax.jit(self._best_for_step)

    def advise(self, inputs: Any, outputs: Any, context: Any = (), age: float = 0.0) -> int:
        """The action for a student's behavior and context, as its domain gives them.

        `age` is the share of its life that has passed. Only some teachers see it.
        """
        arrays = (np.asarray(each, np.float32) for each in (inputs, outputs, context, age))
        with blamed_on("the teacher, given arrays unlike those it was trained on,"):
            return int(self._choose(self._weights, *arrays))

    def step_size(
        self, rate: float, before: Any, after: Any, labels: Any, age: float = 0.0
    ) -> float:
        """The next step size, from the logits of the same examples before and after a step."""
        if self.actions != tuple(step_size.FACTORS):
            raise UsageError("this teacher does not set step sizes; train one on step-size")
        rest = np.asarray(before, np.float32), np.asarray(after, np.float32), np.asarray(labels)
        if not (rest[0].shape == rest[1].shape and rest[0].shape[:-1] == rest[2].shape):
            raise UsageError("give logits of shape [examples, classes] twice, and a label for each")
        action = int(self._choose_step(self._weights, np.float32(rate), *rest, np.float32(age)))
        return min(rate * step_size.FACTORS[self.actions[action]], step_size.LARGEST)

    def _best(self, weights: Any, inputs: Any, outputs: Any, context: Any, age: Any) -> jax.Array:
        context = jnp.append(context, scaled_age(age, self._settings.sees_age))
        state = jax.tree.map(lambda x: x[None], MiniState(Behavior(inputs, outputs), context))
        return jnp.argmax(jnp.asarray(self._network.apply(weights, state, Codebooks())))

    def _best_for_step(
        self, weights: Any, rate: Any, before: Any, after: Any, labels: Any, age: Any
    ) -> jax.Array:
        inputs, outputs = step_size.conduct(before, after, labels)
        context = step_size.overview(rate, before, after, labels)
        return self._best(weights, inputs, outputs, context, age)
