"""Seeds that run together, and what passes between their devices and the host."""

from collections.abc import Sequence
from itertools import starmap
from typing import Any, NamedTuple

import jax
import numpy as np

from rteach.folder import Arrays
from rteach.run.job import Job, Stream
from rteach.run.programs import by_seed
from rteach.run.tracing import is_key
from rteach.teaching.classroom import Curves
from rteach.teaching.training import Training

_RECENT = 20


class History(NamedTuple):
    """What each seed's results tell of its teacher's training."""

    teacher_steps: np.ndarray
    episode_returns: np.ndarray
    episode_lengths: np.ndarray
    validation_auc: np.ndarray
    diverged: np.ndarray


class Trained(NamedTuple):
    weights: Any
    history: History


class Snapshot(NamedTuple):
    """The whole state of some seeds in training: the leaves of a `Training`, a row for each."""

    seeds: np.ndarray
    steps: np.ndarray
    leaves: list[np.ndarray]


class Block:
    """A short block is padded with copies of its seeds."""

    def __init__(self, job: Job, per_device: int, seeds: Sequence[int]) -> None:
        self.job, self.count = job, len(seeds)
        self._lanes = np.resize(np.arange(self.count), per_device * jax.local_device_count())
        self.seed = job.seed(np.array(seeds, np.int32)[self._lanes])
        self.seeds = self.seed.number[: self.count]
        self.compilations = {name: each.compiled(per_device) for name, each in job.programs.items()}

    def run(self, program: str, *arguments: Any) -> Any:
        return self.compilations[program].result()(*arguments)

    def start(self, snapshots: Sequence[Snapshot] = ()) -> Training:
        """Each seed from the furthest snapshot that has it, or else from the beginning."""
        if set(self.seeds).difference(*(saved.seeds for saved in snapshots)):
            fresh = self.run("start", self.job.trainer, self.seed)
            if not snapshots:
                return fresh
            snapshots = [self.snapshot(fresh), *snapshots]
        rows = [(saved, row) for saved in snapshots for row in range(len(saved.seeds))]
        rows.sort(key=lambda found: found[0].steps[found[1]])
        furthest = {saved.seeds[row]: (saved.leaves, row) for saved, row in rows}
        lanes = [furthest[seed] for seed in self.seed.number]

        def placed(number: int, like: jax.ShapeDtypeStruct) -> jax.Array:
            each = [leaves[number][row : row + 1] for leaves, row in lanes]
            stacked = np.concatenate(each) if len(each) > 1 else each[0]  # replay is large
            array = jax.device_put(stacked, by_seed(), may_alias=False)
            return jax.random.wrap_key_data(array, dtype=like.dtype) if is_key(like) else array

        shapes, structure = jax.tree.flatten(self.job.training_shapes)
        return jax.tree.unflatten(structure, starmap(placed, enumerate(shapes)))

    def snapshot(self, training: Training) -> Snapshot:
        """On a CPU it shares the memory of `training`, which must go no further."""
        leaves = [jax.random.key_data(x) if is_key(x) else x for x in jax.tree.leaves(training)]
        steps, *rows = (np.asarray(x)[: self.count] for x in [training.record.steps, *leaves])
        return Snapshot(self.seeds, steps, rows)

    def advance(self, training: Training) -> Training:
        """One round of training, and its validation."""
        trainer = self.job.trainer
        training = self.run("round", trainer, self.seed, training)
        if "validate" in self.compilations:
            curves = self._curves("validate", trainer.classroom, training.candidate)
            training = self.run("keep", trainer, curves.scores, training)
        return training

    def share_done(self, training: Training) -> float:
        """Of the slowest seed's episodes, since the block runs until that one ends."""
        episodes, diverged = jax.device_get((training.record.episodes, training.record.diverged))
        return float(np.where(diverged, 1, episodes / self.job.trainer.settings.episodes).min())

    def history(self, training: Training) -> History:
        record = self._fetch(training.record.replace(weights=None))
        settings, iterations = self.job.trainer.settings, self.job.plan.process.iterations
        taught = record.steps.astype(np.int64) * settings.students
        validated = record.validations.astype(np.int64) * settings.validation_students * iterations
        steps = taught + validated
        return History(steps, record.returns, record.lengths, record.best_auc, record.diverged)

    def metrics(self, training: Training) -> Arrays:
        """For each seed, how its training stands."""
        history, episodes = self.history(training), self._fetch(training.record.episodes)
        ago = episodes[:, None] - np.arange(history.episode_returns.shape[1])
        recent = np.ma.masked_array(
            [history.episode_returns, history.episode_lengths], [(ago < 1) | (ago > _RECENT)] * 2
        )
        returns, lengths = recent.mean(axis=2).filled(np.nan)
        return {
            "seed": self.seeds,
            "step": history.teacher_steps,
            "episodes": episodes,
            "episode_return": returns,
            "episode_length": lengths,
            "epsilon": self._fetch(training.teacher.epsilon),
            "validation_auc": history.validation_auc,
        }

    def trained(self, training: Training) -> Trained:
        return Trained(self._fetch(training.record.weights), self.history(training))

    def test(self, trained: Trained | None) -> Arrays:
        """The arrays of a file of results."""
        weights = trained and jax.tree.map(lambda x: x[self._lanes], trained.weights)
        curves = self._fetch(self._curves("test", self.job.classroom, weights))
        results: Arrays = {"teacher_steps": np.zeros(self.count, np.int64)}
        results |= trained.history._asdict() if trained else {}
        results |= {name: array for name, array in curves._asdict().items() if array is not None}
        diverged = results.get("diverged", False) | ~np.isfinite(curves.scores).all((1, 2))
        return results | {"seed": self.seeds, "diverged": diverged}

    def _curves(self, program: str, classroom: Any, weights: Any) -> Curves:
        streams = np.full_like(self.seed.number, Stream[program.upper()])
        return self.run(program, classroom, self.seed, streams, weights)

    def _fetch(self, tree: Any) -> Any:
        return jax.tree.map(lambda x: np.array(x)[: self.count], tree)
