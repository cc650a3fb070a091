"""What the shipped teacher of tasks trains on: random mazes, and two kinds of simulated student."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, override

import jax
import jax.numpy as jnp

from rteach.aliases import PyTree, Student
from rteach.batching import take
from rteach.config.method import Method
from rteach.domains import random_mazes
from rteach.domains.domain import Domain
from rteach.domains.mixed import mixed, with_draws
from rteach.mdp.scores import ScoreObserver
from rteach.process import Behavior, Probe, Process, Trial, View
from rteach.settings import Settings
from rteach.shipped.simulations import Skills, Sources
from rteach.teachers.dqn import DQN
from rteach.teachers.pretrained import TASKS

_SHARES = 0.5, 0.3, 0.2  # of mazes, skills and sources
_MAZE_STUDENTS = {"learning_rate": "0.1..1.0:log", "epsilon": "0.002..0.2:log"}


class OneOf(NamedTuple):
    kind: jax.Array
    students: tuple  # one of every kind, since lanes of a batch all run the same code


class Family(Process):
    """Each student belongs to one of several processes, which have the same actions."""

    kinds: tuple[Process, ...]

    @override
    def init(self, key: jax.Array) -> OneOf:
        kind_key, key = jax.random.split(key)
        kind = jax.random.categorical(kind_key, jnp.log(jnp.array(_SHARES)))
        return OneOf(kind, tuple(process.init(key) for process in self.kinds))

    @override
    def train(self, student: OneOf, action: jax.Array, key: jax.Array) -> OneOf:
        each = zip(self.kinds, student.students, strict=True)
        return student._replace(students=tuple(p.train(own, action, key) for p, own in each))

    @override
    def score(self, student: OneOf, action: jax.Array, key: jax.Array) -> jax.Array:
        return self.probe([Probe(student, jnp.array([action]), key)])[0][0]

    @override
    def trial(
        self, student: OneOf, action: jax.Array, episodes: int, pairs: int, key: jax.Array
    ) -> Trial:
        return take(self.probe([Probe(student, jnp.array([action]), key, episodes, pairs)])[0], 0)

    @override
    def probe(self, probes: Sequence[Probe]) -> list[PyTree]:
        def answers(kind: int) -> list[PyTree]:
            own = [probe._replace(student=probe.student.students[kind]) for probe in probes]
            return list(map(_without_behavior, self.kinds[kind].probe(own)))

        return self._of_its_kind(probes[0].student, answers)

    @override
    def description(self, student: OneOf, action: jax.Array) -> jax.Array:
        return self._of_its_kind(
            student, lambda kind: self.kinds[kind].description(student.students[kind], action)
        )

    @override
    def behavior(self, student: Student, view: View, key: jax.Array) -> Behavior:
        return self.kinds[-1].behavior(student.students[-1], view, key)

    def _of_its_kind(self, student: OneOf, ask: Callable[[int], PyTree]) -> PyTree:
        answers = map(ask, range(len(self.kinds)))
        return jax.tree.map(lambda *each: jax.lax.select_n(student.kind, *each), *answers)


def _without_behavior(answer: jax.Array | Trial) -> jax.Array | Trial:
    """The kinds' behaviors differ in shape, and this teacher does not look at them."""
    if not isinstance(answer, Trial):
        return answer
    return answer._replace(behavior=jax.tree.map(lambda x: 0 * x[..., :1], answer.behavior))


def build(settings: Settings, student: Settings) -> Family:
    domain = random_mazes.DOMAIN
    mazes = mixed(
        lambda own: domain.build(domain.settings, own), *with_draws(domain.student, _MAZE_STUDENTS)
    )
    facts = mazes.actions, mazes.target, mazes.iterations, 0.93
    return Family(*facts, (mazes, Skills(*facts), Sources(*facts)), score_range=(0.0, 1.0))


DOMAIN = Domain(build)
METHOD = Method(DQN, ScoreObserver, TASKS, name="tasks")
