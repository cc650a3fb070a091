"""Sampling: the teacher picks the source of a student's next minibatches."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from numpy.typing import ArrayLike

from rteach.aliases import SettingValue, Weights
from rteach.domains.domain import Domain
from rteach.errors import UsageError, at_most
from rteach.process import Behavior, Process, Trial, View
from rteach.settings import Count, Settings
from rteach.students import supervised
from rteach.students.models import GivenModel
from rteach.students.objectives import LossFunction, spreads, squashed
from rteach.students.supervised import Examples, Learned, MLPStudent, Optimiser, SupervisedLearner

MOST_SOURCES = 1000
_CLEAN = 3


class SamplingSettings(Settings):
    iterations: Count = 50
    """The length of a student's life."""
    minibatches: Count = 4
    """Gradient steps in one iteration."""
    threshold: float = 0.85
    """A validation score whose time is reported. Teaching goes on past it."""


class OwnSamplingSettings(supervised.Scoring, SamplingSettings):
    pass


class SamplingStudent(NamedTuple):
    learned: Learned
    sources: jax.Array  # [actions + 1] the one behind each action; the validation set is last


class Sampling(Process):
    """The target is scored on the validation set. To train on it is to sample all sources alike."""

    learner: SupervisedLearner
    settings: SamplingSettings
    examples: Examples
    """Every source, then the validation set."""
    bounds: jax.Array
    """Where each of those begins, and where the last ends."""
    test: Examples
    scored: int = struct.field(pytree_node=False)
    """A score counts this many of a set's first examples, or all that it has."""

    @classmethod
    def of(
        cls,
        learner: SupervisedLearner,
        sets: Sequence[Examples],
        settings: SamplingSettings,
        scored: int = supervised.MOST_SCORED,
        names: Sequence[str] = (),
    ) -> Self:
        """`sets` is the sources, the validation set and the test set."""
        *parts, test = sets
        supervised.require_threshold(learner.objective, settings.threshold)
        return cls(
            tuple(names) or tuple(f"source {number}" for number in range(len(parts) - 1)),
            len(parts) - 1,
            settings.iterations,
            settings.threshold,
            learner,
            settings,
            jax.tree.map(lambda *each: jnp.concatenate(each), *parts),
            jnp.asarray(np.cumsum([0, *(len(part.labels) for part in parts)])),
            test,
            min(scored, max(len(part.labels) for part in parts)),
            graduates=False,
            trains_on_target=True,
            score_range=learner.objective.score_range,
        )

    def init(self, key: jax.Array) -> SamplingStudent:
        weights_key, order_key = jax.random.split(key)
        sources = jnp.append(self.order(order_key), self.target)
        return SamplingStudent(self.learner.init(self.examples, weights_key), sources)

    def order(self, key: jax.Array) -> jax.Array:
        """The source behind each action, for a new student."""
        return jnp.arange(self.target)

    def train(self, student: SamplingStudent, action: jax.Array, key: jax.Array) -> SamplingStudent:
        def step(learned: Learned, drawn: tuple[Examples, jax.Array]) -> tuple[Learned, None]:
            return self.learner.step(learned, drawn[0], settings.learning_rate, drawn[1]), None

        settings, steps = self.learner.settings, self.settings.minibatches
        which, where = jax.random.uniform(key, (2, steps, settings.batch_size))
        actions = jnp.where(action == self.target, (which * self.target).astype(int), action)
        drawn = self._drawn(student, actions, where), jax.random.split(key, steps)
        return student._replace(learned=jax.lax.scan(step, student.learned, drawn)[0])

    def score(self, student: SamplingStudent, action: jax.Array, key: jax.Array) -> jax.Array:
        first, end = self._bounds(student, action)
        rows = first + jnp.arange(self.scored)
        scores = self._scores(student, self.examples.at(jnp.minimum(rows, end - 1)))
        return scores.mean(where=rows < end)

    def held_out(self, student: SamplingStudent, key: jax.Array) -> jax.Array:
        """On the whole test set, in pieces, since the outputs of a large one would not fit."""

        def of_one(example: Examples) -> jax.Array:
            return self._scores(student, example.at(None))[0]

        return jax.lax.map(of_one, self.test, batch_size=self.scored).mean()

    def behavior(self, student: SamplingStudent, view: View, key: jax.Array) -> Behavior:
        actions = jnp.arange(view.pairs) % (self.target + 1)
        examples = self._drawn(student, actions, jax.random.uniform(key, (view.pairs,)))
        seen = self._behavior_on(self.learner.outputs(student.learned, examples), examples)
        return Behavior(jax.nn.one_hot(actions, self.target + 1), jnp.hstack(seen))

    def trial(
        self, student: SamplingStudent, action: jax.Array, episodes: int, pairs: int, key: jax.Array
    ) -> Trial:
        """An episode is one example. It succeeds if it is right, or scores the threshold."""
        examples = self._drawn(student, action, (jnp.arange(episodes) + 0.5) / episodes)
        outputs, objective = self.learner.outputs(student.learned, examples), self.learner.objective
        scores = objective.scores(outputs, examples.labels)
        rows = jax.random.randint(key, (pairs,), 0, episodes)
        return Trial(
            scores.mean(),
            jnp.mean(scores >= self.threshold, dtype=float),
            objective.losses(outputs, examples.labels).mean(),
            self._behavior_on(outputs[rows], examples.at(rows)),
        )

    def description(self, student: SamplingStudent, action: jax.Array) -> jax.Array:
        return jnp.zeros(0)

    def parameters(self, student: SamplingStudent) -> Weights:
        return student.learned.weights

    def _bounds(self, student: SamplingStudent, action: jax.Array) -> tuple[jax.Array, jax.Array]:
        return self.bounds[student.sources[action]], self.bounds[student.sources[action] + 1]

    def _drawn(self, student: SamplingStudent, action: jax.Array, shares: jax.Array) -> Examples:
        first, end = self._bounds(student, action)
        rows = first + (shares * (end - first)).astype(int)
        return self.examples.at(jnp.minimum(rows, end - 1))

    def _scores(self, student: SamplingStudent, examples: Examples) -> jax.Array:
        outputs = self.learner.outputs(student.learned, examples)
        return self.learner.objective.scores(outputs, examples.labels)

    def _behavior_on(self, outputs: jax.Array, examples: Examples) -> Behavior:
        margins = self.learner.objective.margins(outputs, examples.labels)
        return Behavior(squashed(spreads(outputs)), squashed(margins))


class KnownSources(Sampling):
    def order(self, key: jax.Array) -> jax.Array:
        """A new one for each student, so that a teacher cannot learn the good sources by heart."""
        return jax.random.permutation(key, self.target)

    def hand_built(
        self, student: SamplingStudent, iteration: jax.Array, key: jax.Array
    ) -> jax.Array:
        """The clean sources in turn, which only someone who made the data could know."""
        return jnp.argmax(student.sources == iteration % _CLEAN)


@cache
def _sets() -> list[Examples]:
    generator = np.random.default_rng(0)

    def clean(count: int = 500) -> Examples:
        return supervised.largest_coordinate(count, generator)

    def noisy(share: float) -> Examples:
        inputs, labels = clean()
        is_wrong = generator.random(len(labels)) < share
        return Examples(inputs, np.where(is_wrong, generator.permutation(labels), labels))

    def shifted() -> Examples:
        inputs, labels = clean()
        return Examples(inputs, (labels + 1) % 10)

    def irrelevant() -> Examples:
        """Another problem, about another region of the input."""
        inputs, labels = clean()
        turn, _ = np.linalg.qr(generator.standard_normal((10, 10)))
        return Examples(inputs @ turn + 2 * generator.standard_normal(10), labels)

    bad = [noisy(0.5), noisy(1.0), shifted(), irrelevant(), irrelevant()]
    sets = [*(clean() for _ in range(_CLEAN)), *bad, clean(), clean(2000)]
    return [Examples.checked(*each) for each in sets]


def build(settings: SamplingSettings, student: MLPStudent) -> Sampling:
    return KnownSources.of(student.learner(10), _sets(), settings)


DOMAIN = Domain(
    build,
    SamplingSettings(),
    MLPStudent(width=64, batch_size=32),
    recipes={
        "thesis": {"easiest_first": False},
        "exp3s": {"epsilon": 0.3},
        "plr": {"temperature": 1.0, "staleness": 0.7},
    },
    budget=400,
    tasks_may_mislead=True,
)


def sampling_domain(
    model: GivenModel,
    optimiser: Optimiser,
    sources: Iterable[tuple[ArrayLike, ArrayLike]],
    validation: tuple[ArrayLike, ArrayLike],
    test: tuple[ArrayLike, ArrayLike],
    *,
    loss: LossFunction | None = None,
    **settings: SettingValue,
) -> Domain:
    """Make a domain in which the teacher picks the source of a student's next minibatches.

    Args:
        model: A linen module from `[batch, ...]` inputs to outputs, or a function from a key to a
            new NNX or Equinox model. It may have dropout and batch statistics.
        optimiser: A function of the step size, as `optax.adam`.
        sources: Up to 1,000 pairs of inputs, `[examples, ...]`, and labels, `[examples, ...]`.
        validation: One such pair. The target's score is on it.
        test: One such pair, for a last score that no reward sees.
        loss: From a batch's outputs and labels to losses, as `optax.squared_error`. A score is then
            minus their mean. Without it, labels are classes, and a score is an accuracy.
        **settings: `threshold`, which a `loss` needs, `iterations`, `minibatches` and `scored`.

    Returns:
        The domain.
    """
    if not (given := at_most(MOST_SOURCES, "sources", sources)):
        raise UsageError("there is no source; give a list of (inputs, labels) pairs")
    named = {f"source {number}": source for number, source in enumerate(given)}
    named |= {"the validation set": validation, "the test set": test}
    sets = [shuffled(name, pair, are_classes=loss is None) for name, pair in named.items()]
    if len(shapes := {(each.inputs.shape[1:], each.labels.shape[1:]) for each in sets}) > 1:
        raise UsageError(f"the sets' inputs or labels differ in shape: {sorted(shapes)}")
    largest = max(sets, key=lambda each: np.max(each.labels))
    learner = SupervisedLearner.of(model, optimiser, loss, largest)

    def build(settings: OwnSamplingSettings, student: supervised.SupervisedSettings) -> Sampling:
        return Sampling.of(learner.replace(settings=student), sets, settings, settings.scored)

    goal = OwnSamplingSettings().updated("domain", supervised.goal_under(loss, settings))
    return replace(DOMAIN, build=build, settings=goal, student=learner.settings)


def shuffled(name: str, pair: Iterable[ArrayLike], are_classes: bool) -> Examples:
    """Scores and trials take only some of a set's rows, so its order must mean nothing."""
    parts = list(islice(pair, 3))
    if len(parts) != 2:
        raise UsageError(f"{name} is not a pair; give (inputs, labels) as two whole arrays")
    examples = Examples.checked(parts[0], parts[1], are_classes)
    return examples.at(np.random.default_rng(0).permutation(len(examples.labels)))
