"""Trained teachers' weights, as Orbax checkpoints in a run folder."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from rteach.errors import UsageError
from rteach.folder import RunFolder
from rteach.run.job import Trained

_HISTORY = ("teacher_steps", "episode_returns", "episode_lengths", "validation_auc", "diverged")


def save(path: Path, tree: Any) -> None:
    ocp.Checkpointer(ocp.StandardCheckpointHandler()).save(path, tree, force=True)


def restore(path: Path) -> Any:
    return ocp.Checkpointer(ocp.StandardCheckpointHandler()).restore(path)


class SavedTeachers:
    """One method's teachers in a finished run."""

    def __init__(self, folder: RunFolder, method: str, shapes: Any) -> None:
        self._folder, self._method = folder, method
        self._parts = list(folder.parts(method, "seed", *_HISTORY))
        self._place = {
            seed: (number, row)
            for number, part in enumerate(self._parts)
            for row, seed in enumerate(part["seed"].tolist())
        }
        self._weights = lru_cache(maxsize=2)(self._restore)
        if missing := set(folder.manifest().seed_range) - set(self._place):
            raise UsageError(
                f"{folder.path} lacks {len(missing)} seeds of {method}; "
                "run its command again to finish them"
            )
        stored = jax.tree.map(lambda x: x.shape[1:], self._weights(0))
        if stored != jax.tree.map(lambda x: x.shape, shapes):
            raise UsageError(
                f"the saved {method} teachers do not fit these students: the number of actions or "
                "the size of what they observe differs; train new ones with rteach compare"
            )

    def load(self, seeds: Sequence[int]) -> Trained:
        def one(number: int, row: int) -> Trained:
            history = {name: self._parts[number][name] for name in _HISTORY}
            return jax.tree.map(lambda x: x[row], Trained(self._weights(number), history))

        return jax.tree.map(lambda *rows: np.stack(rows), *(one(*self._place[s]) for s in seeds))

    def _restore(self, number: int) -> Any:
        return restore(self._folder.teachers(self._method, self._parts[number]["seed"]))
