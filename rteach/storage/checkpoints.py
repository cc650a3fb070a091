"""Orbax checkpoints of seeds in training. The last two of each seed are kept."""

import json
import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from hashlib import file_digest, sha256
from pathlib import Path
from shutil import rmtree
from threading import Lock
from typing import NamedTuple, Self

import numpy as np

from rteach.storage import weights
from rteach.storage.folder import Arrays, part_name

_log = logging.getLogger(__name__)


class Snapshot(NamedTuple):
    """The whole state of some seeds in training, with a row for each."""

    seeds: np.ndarray
    steps: np.ndarray
    leaves: Arrays  # by their place in the state; Orbax cannot store the empty ones

    def rows(self, rows: Sequence[int]) -> Self:
        """`rows` must rise. If they are neighbours, nothing is copied."""
        index = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else list(rows)
        leaves = {name: leaf[index] for name, leaf in self.leaves.items()}
        return type(self)(self.seeds[index], self.steps[index], leaves)


class Checkpoints:
    """One method's, each in `FIRST-LAST-STEPS-DIGEST`. Any thread may load while one saves.

    The name has some seeds that shared a batch, their steps between them, and a seal on the files.
    Batches are refilled, and may be cut elsewhere on resuming, so each seed is tracked on its own.
    """

    def __init__(self, path: Path, unfinished: Iterable[int]) -> None:
        self._path, self._unfinished, self._lock = path, set(unfinished), Lock()
        self._steps: dict[Path, dict[int, int]] = {}  # of each seed, in the order of their rows
        for checkpoint in sorted(path.glob("[0-9]*")):
            if checkpoint.name.endswith(_digest(checkpoint)):
                self._steps[checkpoint] = dict(json.loads((checkpoint / "seeds.json").read_bytes()))
            else:
                _log.warning("%s is damaged; its seeds go on from an earlier point", checkpoint)

    def seeds(self) -> set[int]:
        """Those that have a checkpoint."""
        with self._lock:
            return {seed for steps in self._steps.values() for seed in steps}

    def save(self, snapshot: Snapshot) -> None:
        partial = self._path / "tmp"
        steps = dict(zip(snapshot.seeds.tolist(), snapshot.steps.tolist(), strict=True))
        weights.save(partial / "state", snapshot.leaves)
        (partial / "seeds.json").write_text(json.dumps(list(steps.items())))
        name = f"{part_name(sorted(steps))}-{sum(steps.values())}-{_digest(partial)}"
        if not (self._path / name).exists():
            partial.rename(self._path / name)
        with self._lock:
            self._steps[self._path / name] = steps
        self.discard(())

    def load(self, seeds: Iterable[int]) -> dict[int, Snapshot]:
        """The furthest snapshot of each of `seeds` that has one."""
        with self._lock:
            saved = dict(self._steps)
        furthest = {seed: paths[0] for seed in seeds if (paths := _furthest_first(saved, seed))}
        snapshots: dict[int, Snapshot] = {}
        for path in set(furthest.values()):
            numbers, steps = np.array(list(saved[path].items())).T
            whole = Snapshot(numbers, steps, weights.restore(path / "state"))
            rows = enumerate(saved[path])
            snapshots |= {seed: whole.rows([n]) for n, seed in rows if furthest.get(seed) == path}
        return snapshots

    def discard(self, finished: Iterable[int]) -> None:
        """Delete each checkpoint that is not among the last two of any unfinished seed."""
        with self._lock:
            self._unfinished.difference_update(finished)
            seeds = {seed for steps in self._steps.values() for seed in steps} & self._unfinished
            kept = {path for seed in seeds for path in _furthest_first(self._steps, seed)[:2]}
            stale = self._steps.keys() - kept
            for path in stale:
                del self._steps[path]
        for path in stale:
            rmtree(path)

    def clear(self) -> None:
        rmtree(self._path, ignore_errors=True)
        with suppress(OSError):
            self._path.parent.rmdir()


def _furthest_first(saved: dict[Path, dict[int, int]], seed: int) -> list[Path]:
    """Of two that are as far, the newer comes first."""
    paths = [path for path in reversed(saved) if seed in saved[path]]
    return sorted(paths, key=lambda path: -saved[path][seed])


def _digest(folder: Path) -> str:
    total = sha256()
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        with path.open("rb") as file:
            total.update(file_digest(file, "sha256").digest())
    return total.hexdigest()[:12]
