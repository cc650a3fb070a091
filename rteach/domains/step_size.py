"""Step size: before each gradient step, the teacher halves, keeps or doubles it."""

from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from typing import Annotated, Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from numpy.typing import ArrayLike
from pydantic import Field

from rteach.aliases import SettingValue, Weights
from rteach.domains.domain import Baseline, Domain
from rteach.errors import UsageError
from rteach.process import Behavior, Process, View
from rteach.settings import Count, NonNegative, Positive, Settings, Share
from rteach.students import supervised
from rteach.students.models import GivenModel
from rteach.students.objectives import LossFunction, Objective, spreads, squashed
from rteach.students.supervised import Examples, Learned, MLPStudent, Optimiser, SupervisedLearner
from rteach.teachers.pretrained import SUMMARY, shipped_weights, step_size_factor
from rteach.teachers.step_sizes import LossHistory

FACTORS = {"halve": 0.5, "keep": 1.0, "double": 2.0}
FLOAT_LIMITS = (1e-30, 1e30)  # Past these, a 32-bit step size could not come back from 0 or inf.


class TrainingGoal(Settings):
    iterations: Count = 200
    """Gradient steps in a student's life."""
    threshold: float = 0.95
    """The score to reach on the training examples."""


class OwnGoal(supervised.Scoring, TrainingGoal):
    pass


class StepSizeSettings(TrainingGoal):
    data: Literal["gaussian", "digits"] = "gaussian"
    """1,000 Gaussian inputs labelled by their largest coordinate, or scikit-learn's digits."""


class Constant(Settings):
    learning_rate: Positive = 0.005
    """The step size."""

    def __call__(self, step: jax.Array) -> float:
        return self.learning_rate


class Cosine(Settings):
    peak: Positive = 0.02
    """The step size after the warm-up."""
    warm_up: NonNegative = 0.0
    """Steps of linear rise."""
    decay: Annotated[float, Field(ge=1)] = 35.0
    """Steps of cosine fall."""
    end: Share = 0.2
    """The share of the peak that is left."""

    def __call__(self, step: jax.Array) -> jax.Array:
        rise = jnp.minimum(1, (step + 1) / (self.warm_up + 1))
        fall = (1 + jnp.cos(jnp.pi * jnp.clip((step - self.warm_up) / self.decay, 0, 1))) / 2
        return self.peak * rise * (self.end + (1 - self.end) * fall)


class StepSizeStudent(NamedTuple):
    learned: Learned
    rate: jax.Array
    steps: jax.Array
    before: jax.Array  # outputs on the scored examples, before the last step
    after: jax.Array
    history: LossHistory | None = None  # the shipped teacher's record of it


def step_behavior(
    objective: Objective, before: jax.Array, after: jax.Array, labels: jax.Array
) -> Behavior:
    """What a step did to each example, whatever the size of the input or the number of classes."""
    was, now = (objective.margins(outputs, labels) for outputs in (before, after))
    return Behavior(
        squashed(was, spreads(before)), squashed(now, 4 * (now - was), 10 * spreads(after - before))
    )


def step_context(
    objective: Objective, rate: jax.Array, before: jax.Array, after: jax.Array, labels: jax.Array
) -> jax.Array:
    """The step size, and three means over all examples, which a sample gives too noisily."""
    was, now = (jnp.log(objective.losses(outputs, labels).mean()) for outputs in (before, after))
    errors = jnp.log(1.01 - objective.scores(after, labels).mean())
    return jnp.append(jnp.log(rate / 0.01) / 2, squashed(now + 1, 10 * (now - was), errors + 2)[0])


class StepSize(Process):
    """The target, which no teacher can choose, leaves the step size as it is."""

    learner: SupervisedLearner
    examples: Examples
    scored: Examples
    schedule: Constant | Cosine | None = None
    """If given, the step size at each step, whatever the action."""

    @classmethod
    def of(
        cls,
        learner: SupervisedLearner,
        examples: Examples,
        goal: TrainingGoal,
        scored: int = supervised.MOST_SCORED,
    ) -> Self:
        supervised.require_threshold(learner.objective, goal.threshold)
        order = np.random.default_rng(0).permutation(len(examples.labels))
        return cls(
            tuple(FACTORS),
            len(FACTORS),
            goal.iterations,
            goal.threshold,
            learner,
            examples,
            examples.at(order[:scored]),
            trains_on_target=True,
            score_range=learner.objective.score_range,
        )

    def init(self, key: jax.Array) -> StepSizeStudent:
        learned = self.learner.init(self.examples, key)
        outputs = self.learner.outputs(learned, self.scored)
        rate = jnp.float32(self.learner.settings.learning_rate)
        return StepSizeStudent(learned, rate, jnp.int32(0), outputs, outputs)

    def train(self, student: StepSizeStudent, action: jax.Array, key: jax.Array) -> StepSizeStudent:
        rate = (student.rate * jnp.array([*FACTORS.values(), 1.0])[action]).clip(*FLOAT_LIMITS)
        if self.schedule is not None:
            rate = jnp.float32(self.schedule(student.steps))
        size = self.learner.settings.batch_size
        batch = self.examples.at(jax.random.randint(key, (size,), 0, len(self.examples.labels)))
        learned = self.learner.step(student.learned, batch, rate, jax.random.fold_in(key, 0))
        outputs = self.learner.outputs(learned, self.scored)
        return StepSizeStudent(
            learned, rate, student.steps + 1, student.after, outputs, student.history
        )

    def score(self, student: StepSizeStudent, action: jax.Array, key: jax.Array) -> jax.Array:
        return self.learner.objective.scores(student.after, self.scored.labels).mean()

    def behavior(self, student: StepSizeStudent, view: View, key: jax.Array) -> Behavior:
        rows = jax.random.randint(key, (view.pairs,), 0, len(student.after))
        seen = student.before[rows], student.after[rows], self.scored.labels[rows]
        return step_behavior(self.learner.objective, *seen)

    def context(self, student: StepSizeStudent) -> jax.Array:
        seen = student.before, student.after, self.scored.labels
        return step_context(self.learner.objective, student.rate, *seen)

    def parameters(self, student: StepSizeStudent) -> Weights:
        return student.learned.weights


class Steered(StepSize):
    """The shipped teacher sets the step size, since it has finer actions than `FACTORS`."""

    weights: Weights = struct.field(kw_only=True)

    def init(self, key: jax.Array) -> StepSizeStudent:
        student = super().init(key)
        return student._replace(history=LossHistory.of(self._losses(student.after)))

    def train(self, student: StepSizeStudent, action: jax.Array, key: jax.Array) -> StepSizeStudent:
        assert student.history is not None
        history, factor = step_size_factor(self.weights, student.history)
        student = super().train(student._replace(rate=student.rate * factor), action, key)
        return student._replace(
            history=history.after_step(history.losses, self._losses(student.after))
        )

    def _losses(self, outputs: jax.Array) -> jax.Array:
        return self.learner.objective.losses(outputs, self.scored.labels)


@cache
def _examples(data: str) -> Examples:
    if data == "gaussian":
        return Examples.checked(*supervised.largest_coordinate(1000, np.random.default_rng(0)))
    if not find_spec("sklearn"):
        raise UsageError("the digits need scikit-learn; install it with `pip install scikit-learn`")
    from sklearn.datasets import load_digits

    pixels, labels = load_digits(return_X_y=True)
    return Examples.checked(pixels / 16, labels)


def build(settings: StepSizeSettings, student: MLPStudent) -> StepSize:
    return StepSize.of(student.learner(10), _examples(settings.data), settings)


def _scheduled(process: StepSize, schedule: Constant | Cosine) -> StepSize:
    return process.replace(schedule=schedule)


def _steered(process: StepSize, settings: Settings) -> Steered:
    return Steered(**vars(process), weights=shipped_weights("step-size"))


DOMAIN = Domain(
    build,
    StepSizeSettings(),
    MLPStudent(learning_rate=Constant().learning_rate),
    recipes={"thesis": {"episodes": 100, "easiest_first": False}},
    methods=("pe-actions", "constant", "cosine", "random", "target-only"),
    baselines={
        "pretrained": Baseline(SUMMARY, Settings(), _steered, observes="losses"),
        "constant": Baseline("in step-size, a fixed one", Constant(), _scheduled),
        "cosine": Baseline("in step-size, a warm-up and a cosine decay", Cosine(), _scheduled),
    },
    aim="steps",
    budget=900,
    student_spread=100.0,
)


def step_size_domain(
    model: GivenModel,
    optimiser: Optimiser,
    inputs: ArrayLike,
    labels: ArrayLike,
    *,
    loss: LossFunction | None = None,
    **goal: SettingValue,
) -> Domain:
    """Make a domain in which the teacher halves, keeps or doubles a student's step size.

    Args:
        model: As for `sampling_domain`.
        optimiser: A function of the step size, as `optax.adam`.
        inputs: `[examples, ...]`
        labels: `[examples]` Whole numbers from 0 or, with a `loss`, any `[examples, ...]`.
        loss: As for `sampling_domain`.
        **goal: `threshold`, the score to reach on the examples, `iterations` and `scored`.

    Returns:
        The domain.
    """
    examples = Examples.checked(inputs, labels, are_classes=loss is None)
    learner = SupervisedLearner.of(model, optimiser, loss, examples)

    def build(goal: OwnGoal, student: supervised.SupervisedSettings) -> StepSize:
        return StepSize.of(learner.replace(settings=student), examples, goal, goal.scored)

    settings = OwnGoal().updated("domain", supervised.goal_under(loss, goal))
    return replace(DOMAIN, build=build, settings=settings, student=learner.settings)
