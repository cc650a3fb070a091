"""One method's work for a block of seeds: train a teacher if it learns, then test it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import jax
import numpy as np

from rteach.folder import Arrays
from rteach.run.devices import Placement
from rteach.run.memory import footprint
from rteach.teachers.settings import TeacherSettings
from rteach.teaching.classroom import Classroom, Curves
from rteach.teaching.training import Record, Trainer, Training

_INTEGER = jax.ShapeDtypeStruct((), np.int32)


class Stream(IntEnum):
    """A seed's independent streams of random numbers."""

    START = 0
    TRAIN = 1
    VALIDATE = 2
    TEST = 3


def _key(seed: jax.Array, stream: jax.Array | int) -> jax.Array:
    # On a CPU, Philox compiles and runs faster than the default generator.
    return jax.random.fold_in(jax.random.key(seed, impl="philox4x32"), stream)


def _start(trainer: Trainer, seed: jax.Array) -> Training:
    return trainer.start(_key(seed, Stream.START))


def _round(trainer: Trainer, seed: jax.Array, training: Training) -> Training:
    return trainer.round(training, _key(seed, Stream.TRAIN))


def _validated(trainer: Trainer, scores: jax.Array, training: Training) -> Training:
    return trainer.validated(training, scores)


@cache
def _evaluator(students: int) -> Callable:
    def evaluate(classroom: Classroom, seed: jax.Array, stream: jax.Array, weights: Any) -> Curves:
        return classroom.evaluate(weights, students, _key(seed, stream))

    return evaluate


class Trained(NamedTuple):
    """A block's teachers, and the arrays that tell of their training."""

    weights: Any
    history: Arrays


@dataclass(frozen=True)
class Job:
    classroom: Classroom
    settings: TeacherSettings | None  # None for a teacher that does not learn
    test_students: int
    trains: bool

    @cached_property
    def trainer(self) -> Trainer:
        assert self.settings
        return Trainer(self.classroom, self.settings)

    @cached_property
    def training_shapes(self) -> Training:
        return jax.eval_shape(_start, self.trainer, _INTEGER)

    @cached_property
    def weight_shapes(self) -> Any:
        return self.training_shapes.candidate if self.settings else None

    def seed_bytes(self) -> int:
        """The memory for one seed, found without compiling."""
        return max(footprint(*call) for call in self._calls().values())

    def compilations(self, placement: Placement) -> dict[str, Callable[[], Any]]:
        """For each program that the job needs, a function that compiles it or recalls it."""
        return {
            name: partial(placement.compile, *call, donate=isinstance(call[-1], Training))
            for name, call in self._calls().items()
        }

    def _calls(self) -> dict[str, tuple]:
        def evaluation(students: int) -> tuple:
            return _evaluator(students), self.classroom, _INTEGER, _INTEGER, self.weight_shapes

        calls = {"test": evaluation(self.test_students)}
        if self.trains:
            calls["round"] = (_round, self.trainer, _INTEGER, self.training_shapes)
            calls["start"] = (_start, self.trainer, _INTEGER)
            if students := self.trainer.settings.validation_students:
                shape = (students, self.classroom.mdp.process.iterations)
                scores = jax.ShapeDtypeStruct(shape, np.float32)
                calls["validate"] = evaluation(students)
                calls["keep"] = (_validated, self.trainer, scores, self.training_shapes)
        return calls


class Block:
    """Seeds that run together. A short block is padded with copies of its seeds."""

    def __init__(self, job: Job, placement: Placement, seeds: Sequence[int]) -> None:
        self.job, self.count = job, len(seeds)
        self._lanes = np.resize(np.arange(self.count), placement.width)
        self._seeds = np.array(seeds, np.int32)[self._lanes]
        self._programs = {name: get() for name, get in job.compilations(placement).items()}

    def start(self) -> Training:
        return self._programs["start"](self.job.trainer, self._seeds)

    def advance(self, training: Training) -> Training:
        """One round of training, and its validation."""
        training = self._programs["round"](self.job.trainer, self._seeds, training)
        if "validate" in self._programs:
            curves = self._evaluate("validate", Stream.VALIDATE, training.candidate)
            training = self._programs["keep"](self.job.trainer, curves.scores, training)
        return training

    def share_done(self, training: Training) -> float:
        """Of the slowest seed's episodes, since the block runs until that one ends."""
        episodes, diverged = jax.device_get((training.record.episodes, training.record.diverged))
        return float(np.where(diverged, 1, episodes / self.job.trainer.settings.episodes).min())

    def trained(self, training: Training) -> Trained:
        record: Record = self._fetch(training.record)
        settings, iterations = self.job.trainer.settings, self.job.classroom.mdp.process.iterations
        taught = record.steps.astype(np.int64) * settings.students
        validated = record.validations.astype(np.int64) * settings.validation_students * iterations
        history = {
            "teacher_steps": taught + validated,
            "episode_returns": record.returns,
            "episode_lengths": record.lengths,
            "validation_auc": record.best_auc,
            "diverged": record.diverged,
        }
        return Trained(record.weights, {name: np.asarray(x) for name, x in history.items()})

    def test(self, trained: Trained) -> Arrays:
        weights = jax.tree.map(lambda x: x[self._lanes], trained.weights)
        curves = self._fetch(self._evaluate("test", Stream.TEST, weights))
        diverged = trained.history.get("diverged", False) | ~np.isfinite(curves.scores).all((1, 2))
        results: Arrays = {"teacher_steps": np.zeros(self.count, np.int64), **trained.history}
        return (
            results | curves._asdict() | {"seed": self._seeds[: self.count], "diverged": diverged}
        )

    def _evaluate(self, program: str, stream: Stream, weights: Any) -> Curves:
        streams = np.full_like(self._seeds, stream)
        return self._programs[program](self.job.classroom, self._seeds, streams, weights)

    def _fetch(self, tree: Any) -> Any:
        return jax.tree.map(lambda x: np.array(x)[: self.count], tree)
