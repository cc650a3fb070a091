"""Trained teachers' weights, as Orbax checkpoints in a run folder."""

import errno
import logging
import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from shutil import disk_usage
from threading import Lock
from typing import Any, NamedTuple

import jax
import numpy as np
import orbax.checkpoint as ocp

from rteach.errors import UsageError
from rteach.storage.folder import RunFolder

_ORBAX = Lock()
_METADATA_BYTES = 1_000_000
_CHUNK_BYTES, _LARGE = 2**24, 2**29
# Orbax says this after every save that does not use OCDBT.
logging.getLogger("absl").addFilter(lambda record: "Skipping merge" not in record.getMessage())


class TrainingHistory(NamedTuple):
    """What each seed's results tell of its teacher's training."""

    teacher_steps: np.ndarray
    episode_returns: np.ndarray
    episode_lengths: np.ndarray
    validation_auc: np.ndarray
    diverged: np.ndarray


class Trained(NamedTuple):
    weights: Any
    history: TrainingHistory


def save(path: Path, tree: Any) -> None:
    """Whole or not at all: Orbax writes under another name, then renames."""
    path.parent.mkdir(parents=True, exist_ok=True)
    size = sum(x.nbytes for x in jax.tree.leaves(tree))
    # Orbax would fill the disk, leave the pieces, and fail with a page of errors.
    if disk_usage(path.parent).free < _METADATA_BYTES + size:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
    try:
        with _ORBAX:
            request = ocp.args.PyTreeSave(tree, jax.tree.map(_chunking, tree))
            _writer(size).save(path, args=request, force=True)
    except ValueError as error:  # which is how its storage library reports a full disk
        raise OSError(f"cannot write {path}: {str(error).split(' [')[0]}") from error


def _writer(size: int) -> ocp.Checkpointer:
    """Orbax's defaults copy each array and compress it whole, in 2.6 times its memory."""
    registry = ocp.type_handlers.create_type_handler_registry(
        (np.ndarray, ocp.type_handlers.NumpyHandler(deepcopy_host_arrays=False)),
        (jax.Array, ocp.type_handlers.ArrayHandler()),  # Orbax warns if it has none
    )
    # OCDBT makes far fewer files, but needs nearly the whole size again in memory.
    handler = ocp.PyTreeCheckpointHandler(type_handler_registry=registry, use_ocdbt=size < _LARGE)
    return ocp.Checkpointer(handler)


def _chunking(array: np.ndarray) -> ocp.SaveArgs:
    """Orbax cuts an axis only by its divisors, so a long one of prime length must stay whole."""
    *shorter, longest = np.argsort(array.shape).tolist()
    size = max(_CHUNK_BYTES, array.shape[longest] * array.itemsize)
    return ocp.SaveArgs(chunk_byte_size=size, shard_axes=tuple(shorter))


def restore(path: Path) -> Any:
    try:
        with _ORBAX:
            return ocp.Checkpointer(ocp.StandardCheckpointHandler()).restore(path)
    except Exception as error:
        raise UsageError(f"{path} is damaged or missing ({type(error).__name__})") from error


def require_fit(method: str, trained: Any, needed: Any) -> None:
    if jax.tree.map(np.shape, trained) != jax.tree.map(np.shape, needed):
        raise UsageError(
            f"the {method} teachers do not fit these students: the number of actions or the size "
            "of what they observe differs; train new ones with rteach compare"
        )


class SavedTeachers:
    """One method's teachers in a run."""

    def __init__(self, folder: RunFolder, method: str) -> None:
        self._folder, self._method = folder, method
        self._parts = list(folder.parts(method, "seed", *TrainingHistory._fields))
        self._place = {
            seed: (number, row)
            for number, part in enumerate(self._parts)
            for row, seed in enumerate(part["seed"].tolist())
        }
        self._weights = lru_cache(maxsize=2)(self._restore)

    def require(self, seeds: Sequence[int], shapes: Any = None) -> None:
        if missing := set(seeds) - set(self._place):
            raise UsageError(
                f"{self._folder.path} lacks {len(missing)} seeds of {self._method}; "
                "run its command again to finish them"
            )
        if shapes is not None:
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

    def _restore(self, number: int) -> Any:
        return restore(self._folder.teachers(self._method, self._parts[number]["seed"]))
