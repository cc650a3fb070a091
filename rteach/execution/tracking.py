"""Live metrics, for any tracker."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple

from rteach.errors import UsageError
from rteach.storage.folder import Arrays

_SEEDS_SHOWN = 10


class Metrics(NamedTuple):
    run: Path
    """The run's folder: in a sweep, the cell's."""
    method: str
    seed: int
    step: int
    """Student iterations spent so far in training this teacher."""
    values: dict[str, float]
    """After each round, how training stands; at the end, `auc` and `final_score`."""


type Callback = Callable[[Metrics], None]


def by_seed(run: Path, method: str, columns: Arrays) -> Iterator[Metrics]:
    for row in zip(*(column.tolist() for column in columns.values()), strict=True):
        values = dict(zip(columns, row, strict=True))
        seed, step = values.pop("seed"), values.pop("step")
        yield Metrics(run, method, seed, step, {k: v for k, v in values.items() if isfinite(v)})


def of_results(results: Arrays) -> Arrays:
    scores = results["scores"].mean(axis=1)
    finals = {"auc": scores.sum(axis=1), "final_score": scores[:, -1]}
    return {"seed": results["seed"], "step": results["teacher_steps"]} | finals


class TensorBoard:
    """A log for each method of each run, with training curves for its first few seeds."""

    def __init__(self, root: Path) -> None:
        if not find_spec("tensorboardX"):
            raise UsageError("--tensorboard needs `pip install tensorboard tensorboardX`")
        self._root = root
        self._writers: dict[Path, Any] = {}
        self._shown: defaultdict[Path, set[int]] = defaultdict(set)

    def __call__(self, metrics: Metrics) -> None:
        log = self._root / "tensorboard" / metrics.run.relative_to(self._root) / metrics.method
        if "auc" in metrics.values:
            self._write(log, "test/{}", metrics.values, metrics.seed)
        elif len(self._shown[log]) < _SEEDS_SHOWN or metrics.seed in self._shown[log]:
            self._shown[log].add(metrics.seed)
            self._write(log, f"{{}}/seed-{metrics.seed}", metrics.values, metrics.step)

    def _write(self, log: Path, tag: str, values: dict[str, float], step: int) -> None:
        from tensorboardX import SummaryWriter

        writer = self._writers.pop(log, None) or SummaryWriter(str(log), flush_secs=5)
        self._writers[log] = writer
        if len(self._writers) > 64:  # each holds a thread and a file
            self._writers.pop(next(iter(self._writers))).close()
        for name, value in values.items():
            writer.add_scalar(tag.format(name), value, step)

    def close(self) -> None:
        for writer in self._writers.values():
            writer.close()
