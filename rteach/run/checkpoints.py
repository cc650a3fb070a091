"""Orbax checkpoints of seeds in training. Each block keeps its last two."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from hashlib import file_digest, sha256
from pathlib import Path
from shutil import rmtree

import numpy as np

from rteach.folder import part_name
from rteach.run import weights
from rteach.run.block import Snapshot

_log = logging.getLogger(__name__)


class Checkpoints:
    """`FIRST-LAST/STEPS-DIGEST`: the seeds, their steps between them, and a seal on the files."""

    def __init__(self, path: Path) -> None:
        self._path = path
        # A run that has more seeds or other devices cuts its blocks elsewhere.
        self._earlier = list(path.glob("[0-9]*-[0-9]*"))

    def save(self, snapshot: Snapshot) -> None:
        block, steps = self._path / part_name(snapshot.seeds), snapshot.steps.sum()
        leaves = {str(n): leaf for n, leaf in enumerate(snapshot.leaves) if leaf.size}
        weights.save(block / "tmp", leaves | {"seeds": snapshot.seeds, "steps": snapshot.steps})
        newest = (block / "tmp").rename(block / f"{steps}-{_digest(block / 'tmp')}")
        older = [each for each in _newest_first(block) if _steps(each) < steps]
        for stale in set(block.iterdir()) - {newest, *older[:1]}:
            rmtree(stale)

    def load(self, seeds: Sequence[int], shapes: Sequence[tuple[int, ...]]) -> list[Snapshot]:
        """The newest sound checkpoint of each block that may hold some of `seeds`."""
        found = []
        for block in self._earlier:
            first, last = map(int, block.name.split("-"))
            if first <= seeds[-1] and seeds[0] <= last and (path := _newest_sound(block)):
                tree = weights.restore(path)
                leaves = [
                    tree[str(n)] if all(shape) else np.zeros((len(tree["seeds"]), *shape))
                    for n, shape in enumerate(shapes)
                ]
                found.append(Snapshot(tree["seeds"], tree["steps"], leaves))
        return found

    def discard(self, seeds: Sequence[int]) -> None:
        rmtree(self._path / part_name(seeds), ignore_errors=True)

    def clear(self) -> None:
        rmtree(self._path, ignore_errors=True)
        with suppress(OSError):
            self._path.parent.rmdir()


def _newest_sound(block: Path) -> Path | None:
    for path in _newest_first(block):
        if path.name.endswith(_digest(path)):
            return path
        _log.warning("%s is damaged; its seeds go on from an earlier point", path)
    return None


def _newest_first(block: Path) -> list[Path]:
    return sorted(block.glob("[0-9]*-*"), key=_steps, reverse=True)


def _steps(checkpoint: Path) -> int:
    return int(checkpoint.name.partition("-")[0])


def _digest(folder: Path) -> str:
    total = sha256()
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        with path.open("rb") as file:
            total.update(file_digest(file, "sha256").digest())
    return total.hexdigest()[:12]
