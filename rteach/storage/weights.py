"""The trained teachers in a run folder."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import jax
import numpy as np

from rteach.aliases import PyTree, Weights
from rteach.errors import UsageError
from rteach.storage import orbax
from rteach.storage.folder import RunFolder


class TrainingHistory(NamedTuple):
    """What each seed's results tell of its teacher's training."""

    teacher_steps: np.ndarray
    episode_returns: np.ndarray
    episode_lengths: np.ndarray
    validation_auc: np.ndarray
    diverged: np.ndarray


class Trained(NamedTuple):
    weights: Weights
    history: TrainingHistory


def storable(weights: Weights) -> Weights:
    """Orbax gives back only dicts, so any other pytree is stored as its numbered arrays."""

    def is_plain(tree: PyTree) -> bool:
        return type(tree) is dict and all(
            isinstance(key, str) and (hasattr(each, "shape") or is_plain(each))
            for key, each in tree.items()
        )

    leaves = jax.tree.leaves(weights)
    return weights if is_plain(weights) else {f"{n:06d}": leaf for n, leaf in enumerate(leaves)}


def in_structure(stored: Weights, shapes: Weights) -> Weights:
    """Undo `storable`."""
    return jax.tree.unflatten(jax.tree.structure(shapes), jax.tree.leaves(stored))


def fit(trained: PyTree, needed: PyTree) -> bool:
    """Whether some weights have the shapes that are needed."""
    return jax.tree.map(np.shape, storable(trained)) == jax.tree.map(np.shape, storable(needed))


def require_fit(method: str, trained: PyTree, needed: PyTree) -> None:
    if not fit(trained, needed):
        raise UsageError(
            f"the {method} teachers do not fit these students: the number of actions or the size "
            "of what they observe differs; train new ones with rteach compare"
        )


class SavedTeachers:
    """One method's teachers in a run."""

    def __init__(self, folder: RunFolder, method: str) -> None:
        self._folder, self._method = folder, method
        names = "seed", *TrainingHistory._fields
        self._parts = [{name: part[name] for name in names} for part in folder.parts(method)]
        self._place = {
            seed: (number, row)
            for number, part in enumerate(self._parts)
            for row, seed in enumerate(part["seed"].tolist())
        }
        self._weights = lru_cache(maxsize=2)(self._restore)

    def require(self, seeds: Sequence[int], shapes: PyTree = None) -> None:
        if missing := set(seeds) - set(self._place):
            raise UsageError(
                f"{self._folder.path} lacks {len(missing)} seeds of {self._method}; "
                "run its command again to finish them"
            )
        if shapes is not None:
            for part in self._parts:
                orbax.require_intact(self._folder.teachers(self._method, part["seed"]))
            require_fit(self._method, jax.tree.map(lambda x: x[0], self._weights(0)), shapes)

    def best_seed(self) -> int:
        """By its validation students, and so never by a test. Without validation, the first."""

        def merit(seed: int) -> tuple[bool, float]:
            number, row = self._place[seed]
            part = self._parts[number]
            return not part["diverged"][row], part["validation_auc"][row]

        return max(sorted(self._place), key=merit, default=0)

    def load(self, seeds: Sequence[int]) -> Trained:
        def one(number: int, row: int) -> Trained:
            history = TrainingHistory(
                *(self._parts[number][name] for name in TrainingHistory._fields)
            )
            return jax.tree.map(lambda x: x[row], Trained(self._weights(number), history))

        # In the order of their files, so that each file is read once.
        found = {
            seed: one(*self._place[seed]) for seed in sorted(seeds, key=self._place.__getitem__)
        }
        return jax.tree.map(lambda *rows: np.stack(rows), *(found[seed] for seed in seeds))

    def _restore(self, number: int) -> Weights:
        return orbax.restore(self._folder.teachers(self._method, self._parts[number]["seed"]))
