"""One method's programs: train a teacher if it learns, then test it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, cached_property
from typing import Any

import jax
import numpy as np
from flax import struct

from rteach.run.plan import Plan
from rteach.run.programs import Program
from rteach.run.tracing import INTEGER, Signature
from rteach.teaching.classroom import Classroom, Curves
from rteach.teaching.training import Trainer, Training


class Stream(IntEnum):
    """A seed's independent streams of random numbers."""

    START = 0
    TRAIN = 1
    VALIDATE = 2
    TEST = 3


class Seed(struct.PyTreeNode):
    """Every key comes from this and a count of steps, so a checkpoint needs none."""

    number: Any
    generator: str = struct.field(pytree_node=False)

    def key(self, stream: jax.Array | int) -> jax.Array:
        return jax.random.fold_in(jax.random.key(self.number, impl=self.generator), stream)


def _start(trainer: Trainer, seed: Seed) -> Training:
    return trainer.start(seed.key(Stream.START))


def _round(trainer: Trainer, seed: Seed, training: Training) -> Training:
    return trainer.round(training, seed.key(Stream.TRAIN))


def _validated(trainer: Trainer, scores: jax.Array, training: Training) -> Training:
    return trainer.validated(training, scores)


@cache
def _evaluator(students: int) -> Callable:
    def evaluate(classroom: Classroom, seed: Seed, stream: jax.Array, weights: Any) -> Curves:
        return classroom.evaluate(weights, students, seed.key(stream))

    return evaluate


@dataclass(frozen=True)
class Job:
    plan: Plan
    method: str

    @property
    def learns(self) -> bool:
        return self.plan.methods[self.method].learns

    @property
    def trains(self) -> bool:
        return self.learns and self.plan.trained_in is None

    @cached_property
    def classroom(self) -> Classroom:
        """The one in which it is tested."""
        return self.plan.classroom(self.method)

    @cached_property
    def trainer(self) -> Trainer:
        classroom = self.plan.classroom(self.method, training=self.trains)
        return Trainer(classroom, self.plan.teachers[self.method])

    def seed(self, number: Any = INTEGER) -> Seed:
        return Seed(number, self.plan.generator)

    @cached_property
    def training_shapes(self) -> Training:
        return Program(_start, Signature.of(self.trainer, self.seed())).traced.results

    @property
    def weight_shapes(self) -> Any:
        return self.training_shapes.record.weights if self.learns else None

    @cached_property
    def seed_bytes(self) -> int:
        """The memory for one seed, found without compiling."""
        return max(program.traced.footprint for program in self.programs.values())

    @cached_property
    def programs(self) -> dict[str, Program]:
        """In the order of their first use."""

        def program(function: Callable, *arguments: Any) -> Program:
            return Program(function, Signature.of(*arguments), isinstance(arguments[-1], Training))

        def evaluation(classroom: Classroom, students: int) -> Program:
            return program(_evaluator(students), classroom, seed, INTEGER, self.weight_shapes)

        programs, seed = {}, self.seed()
        if self.trains:
            trainer, training = self.trainer, self.training_shapes
            programs["start"] = program(_start, trainer, seed)
            programs["round"] = program(_round, trainer, seed, training)
            if students := trainer.settings.validation_students:
                scores = jax.ShapeDtypeStruct((students, self.plan.process.iterations), np.float32)
                programs["validate"] = evaluation(trainer.classroom, students)
                programs["keep"] = program(_validated, trainer, scores, training)
        programs["test"] = evaluation(self.classroom, self.plan.settings["evaluation"].students)
        return programs
