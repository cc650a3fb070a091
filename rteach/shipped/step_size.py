"""What the shipped step-size teacher trains on: random problems, from good and bad step sizes.

A problem's goal is what the best constant step size reaches in a random number of steps. The
teacher loses 1 at each decision. Decisions thin out, so that is about the logarithm of the steps.
"""

from functools import cache
from typing import NamedTuple, override

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from rteach._jax.products import safe_jit
from rteach.aliases import Observation, PyTree, Weights
from rteach.batching import take
from rteach.config.method import Method
from rteach.domains.domain import Domain
from rteach.mdp.episode import EpisodeState
from rteach.mdp.mdp import Transition
from rteach.mdp.observations import Observer
from rteach.process import Behavior, Codebooks, Process, View
from rteach.settings import Count, Settings
from rteach.shipped.networks import INPUTS, OUTPUTS, POINTS, SCORED, Problem, between
from rteach.teachers.dqn import DQN
from rteach.teachers.networks import QNetwork, duel
from rteach.teachers.pretrained import STEP_SIZE
from rteach.teachers.step_sizes import ACTIONS, DOUBLINGS, LossHistory
from rteach.teachers.teacher import TeacherState

_DECISIONS = 40  # They span about 800 steps.
# A student is lost if it takes this many times the best constant's steps, and 20 more.
_PATIENCE = 3
# So that a teacher in doubt keeps to the user's step size, it pays for each doubling or halving
# that it makes, and at every decision for each that it has not undone.
_COST_OF_A_DOUBLING = 0.04
_COST_OF_LATENESS = 1.0  # for each decision past the best constant's steps
_MOST_POOLED = 12
_STEPS = 15, 300  # that the best constant takes


class Tuned(NamedTuple):
    number: jax.Array
    rate: jax.Array
    goal: jax.Array  # a shortfall
    steps: jax.Array


class Probes(NamedTuple):
    """What a user shows the teacher."""

    examples: jax.Array
    are_redrawn: jax.Array  # at every step
    floor: jax.Array  # [scored] a loss that no training removes, as in fine-tuning
    pooled: jax.Array  # losses that each is the mean of, as for the tokens of a text

    def shown(self, losses: jax.Array, age: jax.Array) -> jax.Array:
        rows = jnp.arange(SCORED)[:, None] + 17 * jnp.arange(_MOST_POOLED)
        means = losses[rows % SCORED].mean(axis=1, where=jnp.arange(_MOST_POOLED) < self.pooled)
        return jnp.roll(means + self.floor, self.are_redrawn * 97 * age)

    @property
    def mask(self) -> jax.Array:
        return jnp.arange(SCORED) < self.examples


class Student(NamedTuple):
    problem: Problem
    probes: Probes
    start: jax.Array  # its first shortfall
    tuned: Tuned
    learned: PyTree
    rate: jax.Array
    losses: jax.Array
    shortfall: jax.Array
    history: LossHistory

    @property
    def progress(self) -> jax.Array:
        """The share of the way to the goal, in logarithms. A student that has blown up is lost."""
        goal = self.tuned.goal
        start = jnp.maximum(self.start, 1.2 * goal)
        share = jnp.log(start / self.shortfall) / jnp.log(start / goal)
        share = jnp.where(self.shortfall <= goal, 1, share.clip(-0.5, 0.999))
        is_in_time = (self.history.age < _PATIENCE * self.tuned.steps + 20) | (share == 1)
        return jnp.where(is_in_time & (self.shortfall < 1e4 * start), share, jnp.nan)


class Privileged(NamedTuple):
    """What only the critic sees, scaled to about unit size. It ends the teacher's observation."""

    progress: jax.Array
    way_left: jax.Array
    whole_way: jax.Array
    rate_error: jax.Array  # against the best constant
    length: jax.Array  # of the best constant's run
    is_adaptive: jax.Array
    momentum: jax.Array
    strayed: jax.Array  # the arcsinh of the doublings since the start
    lateness: jax.Array  # above 0 once the best constant would have arrived


_PRIVILEGED = len(Privileged._fields)


class RandomProblems(Process):
    points: jax.Array
    tuned: Tuned

    @override
    def init(self, key: jax.Array) -> Student:
        keys = jax.random.split(key, 3)
        u = iter(jax.random.uniform(keys[0], (9,)))
        tuned = take(self.tuned, (next(u) * len(self.tuned.rate)).astype(int))
        start, error = next(u), next(u)
        wrong = jnp.where(start < 0.7, between(1, 1 / 100, error), between(20, 2, error))
        factor = jnp.where(start < 0.4, between(0.8, 1.25, error), wrong)
        floor = (next(u) < 0.08) * between(0.3, 5, next(u)) * jax.random.uniform(keys[1], (SCORED,))
        pooled = jnp.where(next(u) < 0.2, between(2, _MOST_POOLED, next(u)), 1)
        probes = Probes(between(8, 4 * SCORED, next(u)), next(u) < 0.12, floor, pooled)
        return self.student(tuned, tuned.rate * factor, probes, keys[2])

    def student(self, tuned: Tuned, rate: jax.Array, probes: Probes, key: jax.Array) -> Student:
        problem = Problem.numbered(tuned.number, self.points)
        learned = problem.init(key)
        losses, start = problem.measure(learned)
        history = LossHistory.of(probes.shown(losses, jnp.int32(0)), probes.mask)
        return Student(problem, probes, start, tuned, learned, rate, losses, start, history)

    @override
    def train(self, student: Student, action: jax.Array, key: jax.Array) -> Student:
        history, factor = student.history.after_decision(action)
        problem, probes, rate = student.problem, student.probes, student.rate * factor

        def step(carry: PyTree) -> PyTree:
            learned, before, _, history = carry
            learned = problem.step(learned, rate, self.points, jax.random.fold_in(key, history.age))
            after, shortfall = problem.measure(learned)
            shown = probes.shown(before, history.age), probes.shown(after, history.age)
            return learned, after, shortfall, history.after_step(*shown, probes.mask)

        def going(carry: PyTree) -> jax.Array:
            *_, shortfall, history = carry
            return ((history.waited == 0) | ~history.is_due) & (shortfall > student.tuned.goal)

        carry = student.learned, student.losses, student.shortfall, history
        learned, losses, shortfall, history = jax.lax.while_loop(going, step, carry)
        return student._replace(
            learned=learned, rate=rate, losses=losses, shortfall=shortfall, history=history
        )

    @override
    def score(self, student: Student, action: jax.Array, key: jax.Array) -> jax.Array:
        return student.progress

    @override
    def behavior(self, student: Student, view: View, key: jax.Array) -> Behavior:
        rows = jnp.arange(view.pairs) % SCORED
        return Behavior(student.history.losses[rows, None], student.history.changes[rows, None])

    @override
    def context(self, student: Student) -> jax.Array:
        """What the teacher sees, and then what only its critic does."""
        tuned, optimiser = student.tuned, student.problem.optimiser
        privileged = Privileged(
            progress=2 * student.progress,
            way_left=jnp.arcsinh(4 * jnp.log(student.shortfall / tuned.goal)),
            whole_way=jnp.log(student.start / tuned.goal),
            rate_error=jnp.arcsinh(jnp.log2(student.rate / tuned.rate)),
            length=jnp.log(tuned.steps) - 4,
            is_adaptive=optimiser.is_adaptive,
            momentum=optimiser.momentum,
            strayed=jnp.arcsinh(student.history.doublings[-1]),
            lateness=jnp.log((student.history.age + 1) / tuned.steps),
        )
        return jnp.append(student.history.features(), jnp.array(privileged).clip(-6, 6))

    @override
    def parameters(self, student: Student) -> Weights:
        return student.learned[0]


def _tuned(points: jax.Array, number: jax.Array) -> tuple[Tuned, jax.Array]:
    """The best of seven rates that a search climbs through, and how far it brings the shortfall."""
    problem = Problem.numbered(number, points)
    length_key, init_key, key = jax.random.split(jax.random.fold_in(jax.random.key(number), 1), 3)
    steps = between(*_STEPS, jax.random.uniform(length_key)).astype(int)
    new = problem.init(init_key)

    def reached(rate: jax.Array) -> jax.Array:
        def step(age: jax.Array, learned: PyTree) -> PyTree:
            return problem.step(learned, rate, points, jax.random.fold_in(key, age))

        shortfall = problem.measure(jax.lax.fori_loop(0, steps, step, new))[1]
        return jnp.where(jnp.isfinite(shortfall), shortfall, jnp.inf)

    def narrow(best: tuple, factors: jax.Array) -> tuple[tuple, None]:
        rates = jnp.append(best[0], best[0] * factors)
        shortfalls = jnp.append(best[1], jax.lax.map(reached, rates[1:]))
        return take((rates, shortfalls), shortfalls.argmin()), None

    usual, factors = problem.optimiser.usual_rate, jnp.array([[1 / 5, 5], [0.4, 2.5], [0.67, 1.5]])
    (rate, goal), _ = jax.lax.scan(narrow, (usual, reached(usual)), factors)
    return Tuned(number, rate, goal, steps), goal / problem.measure(new)[1]


@cache
def problems(count: int) -> tuple[PyTree, Tuned]:
    """Those of the first `count` on which a student gains a fifth or more, but not everything."""
    points = np.random.default_rng(0).standard_normal((POINTS, INPUTS + OUTPUTS), np.float32)
    tune = safe_jit(lambda points: jax.lax.map(lambda n: _tuned(points, n), np.arange(count)))
    tuned, left = jax.device_get(tune(points))
    return points, take(tuned, (left < 0.8) & (left > 0.002) & (tuned.goal > 0.012))


class ProblemSettings(Settings):
    problems: Count = 1500
    """Problems to draw and tune."""


def build(settings: ProblemSettings, student: Settings) -> RandomProblems:
    keep, (points, tuned) = DOUBLINGS.index(0), problems(settings.problems)
    return RandomProblems(ACTIONS, keep, _DECISIONS, 1.0, points, tuned, score_range=(0.0, 1.0))


class ContextObserver(Observer):
    @override
    def observe(
        self, process: Process, episode: EpisodeState, results: list, key: jax.Array
    ) -> Observation:
        return process.context(episode.student)


class InformedCritic(nn.Module):
    """Q-values whose common part also knows the problem, which makes its targets less noisy.

    That part cannot change which action is best, so only the other is shipped.
    """

    actions: int

    @nn.compact
    def __call__(self, states: jax.Array, codebooks: Codebooks) -> jax.Array:
        self.sow("intermediates", "embedding", states)
        shipped = QNetwork.of(STEP_SIZE, self.actions, 0).copy(name="shipped", parent=self)
        advantages = shipped(states[:, :-_PRIVILEGED], codebooks)
        value = QNetwork(1, STEP_SIZE.width, layer_norm=True)(states, codebooks)
        return duel(value, advantages)


class InformedDQN(DQN):
    @property
    @override
    def network(self) -> InformedCritic:  # type: ignore[override]
        return InformedCritic(self.actions)

    @override
    def update(
        self, state: TeacherState, step: Transition, spent: jax.Array, key: jax.Array
    ) -> TeacherState:
        known = Privileged(*step.observation[:, -_PRIVILEGED:].T)
        made = jnp.array(DOUBLINGS)[step.action]
        doublings = abs(made) + abs(jnp.sinh(known.strayed) + made)
        reward = (
            step.reward - _COST_OF_A_DOUBLING * doublings - _COST_OF_LATENESS * (known.lateness > 0)
        )
        return super().update(state, step._replace(reward=reward), spent, key)


DOMAIN = Domain(build, ProblemSettings(), aim="steps")
METHOD = Method(InformedDQN, ContextObserver, STEP_SIZE, name="step-size")
