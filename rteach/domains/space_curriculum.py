"""A curriculum over a space of tasks, in which every environment has a task of its own.

Action 0 leaves the choice to a `Sampler`, which by default is uniform. Every other action is a
candidate: a batch of tasks that are alike. After each iteration the latest choices are remembered,
and the other candidates are drawn anew. To find those, new tasks are each played once, and grouped
by their descriptions and by how that went.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, override

import jax
import jax.numpy as jnp
from flax import struct

from rteach.aliases import OwnSettings, PyTree
from rteach.batching import merge_axes, select, take
from rteach.domains.curriculum import Curriculum, evenly
from rteach.domains.domain import Baseline
from rteach.layers import standardised
from rteach.process import Probe
from rteach.settings import Settings
from rteach.students.learner import Episodes
from rteach.students.ppo import PPO, PPOState
from rteach.task_spaces import Point, Sampler, TaskBox, TaskSpace
from rteach.teachers.fixed import FirstAction
from rteach.teachers.samplers.alp_gmm import ALPGMM, ALPSettings
from rteach.teachers.samplers.mixture import spread_out
from rteach.teachers.samplers.plr import LevelReplay, ReplaySettings
from rteach.teachers.samplers.sfl import SFL, SFLSettings

_REMEMBERED, _FRESH = 2, 6
SURVEYED = 8  # batches of new tasks, among which the fresh candidates are found
# The share of the environments that take a chosen candidate's tasks. The others are sampled, since
# a student that meets only one kind of task for a whole iteration forgets the rest.
_FOCUS = 0.5
ACTIONS = ("sampled", *(f"candidate {n + 1}" for n in range(_REMEMBERED + _FRESH)))


class SpaceStudent(NamedTuple):
    learned: PPOState
    memory: PyTree  # the sampler's
    candidates: Point  # [actions, environments, ...]; the first is a uniform sample
    waits: jax.Array  # [actions] iterations since each was chosen, or inf if it never was
    renewed: jax.Array  # [actions]


class SpaceCurriculum(Curriculum):
    """Its `tasks` are the targets, on which no student trains."""

    learner: PPO
    sampler: Sampler
    has_candidates: bool = struct.field(pytree_node=False, default=True)
    """Under a sampler alone they would only cost time, so they are never renewed."""

    @property
    def space(self) -> TaskSpace:
        return self.sampler.space

    @override
    def init(self, key: jax.Array) -> SpaceStudent:
        keys, actions = jax.random.split(key, 4), len(self.actions)
        points = self.space.samples(SURVEYED * self.sampler.batch, keys[0])
        candidates = self._grouped(points, self._descriptions(points), actions - 1, keys[1])
        waits, renewed = jnp.full(actions, jnp.inf, jnp.float32), jnp.zeros(actions, bool)
        learned, memory = self.learner.init(keys[2]), self.sampler.blank(keys[3])
        return SpaceStudent(learned, memory, candidates, waits, renewed)

    @override
    def train(self, student: SpaceStudent, action: jax.Array, key: jax.Array) -> SpaceStudent:
        sampler, chosen = self.sampler, take(student.candidates, action)

        def update(carry: PyTree, key: jax.Array) -> tuple[PyTree, None]:
            (learned, memory), keys = carry, jax.random.split(key, 4)
            memory, points, learns = sampler.propose(memory, keys[0])
            if self.has_candidates:
                is_focused = (action > 0) & jax.random.bernoulli(keys[3], _FOCUS, (sampler.batch,))
                points = jax.vmap(select)(is_focused, chosen, points)
            tasks = jax.vmap(self.space.task)(points)
            learned, practice = self.learner.practise(learned, tasks, learns, keys[1])
            return (learned, sampler.remember(memory, points, practice, keys[2])), None

        keys = jax.random.split(key, 2 + self.learner.settings.updates)
        memory = sampler.survey(student.memory, partial(self._success_rates, student), keys[0])
        (learned, memory), _ = jax.lax.scan(update, (student.learned, memory), keys[2:])
        student = student._replace(learned=learned, memory=memory)
        return (
            self._with_new_candidates(student, action, keys[1]) if self.has_candidates else student
        )

    @override
    def learned(self, student: SpaceStudent) -> PPOState:
        return student.learned

    @override
    def renewed(self, student: SpaceStudent) -> jax.Array:
        return student.renewed

    @override
    def episodes(self, probes: Sequence[Probe]) -> list[Episodes]:
        def tasks(place: int, count: int) -> PyTree:
            def of_one(action: jax.Array) -> PyTree:
                points = evenly(take(probes[place].student.candidates, action), count)
                own = jax.vmap(self.space.task)(points)
                return select(action == self.target, evenly(self.tasks, count), own)

            return merge_axes(jax.vmap(of_one)(probes[place].tasks))

        of_learner = [probe._replace(student=probe.student.learned) for probe in probes]
        return self.learner.play_probes(of_learner, lambda task: task, tasks)

    @override
    def description(self, student: SpaceStudent, action: jax.Array) -> jax.Array:
        """A candidate's mean description, against the uniform sample's, and whether it is that."""
        described = jax.vmap(self._descriptions)(student.candidates)
        spread = described[0].std(axis=0)
        offset = (described[action].mean(axis=0) - described[0].mean(axis=0)) / (spread + 1e-6)
        return jnp.append(jnp.arcsinh(offset) * (action != self.target), action == 0)

    def _success_rates(
        self, student: SpaceStudent, points: Point, episodes: int, key: jax.Array
    ) -> jax.Array:
        tasks = jax.vmap(self.space.task)(points)
        return jax.vmap(self.success)(self.episodes_of(student, tasks, episodes, key))

    def _descriptions(self, points: Point) -> jax.Array:
        return jax.vmap(self.space.description)(points)

    def _with_new_candidates(
        self, student: SpaceStudent, action: jax.Array, key: jax.Array
    ) -> SpaceStudent:
        sample_key, play_key, group_key = jax.random.split(key, 3)
        points = self.space.samples(SURVEYED * self.sampler.batch, sample_key)
        played = self.episodes_of(student, jax.vmap(self.space.task)(points), 1, play_key)
        outcomes = jnp.hstack([played.returns, played.lengths])
        fresh = self._grouped(points, self._descriptions(points), _FRESH, group_key, outcomes)

        waits = (student.waits + 1).at[action].set(0)
        places = jnp.append(0, 1 + jax.lax.top_k(waits[1:], _FRESH)[1])
        return student._replace(
            candidates=jax.tree.map(
                lambda x, new: x.at[places].set(new), student.candidates, fresh
            ),
            waits=waits.at[places].set(jnp.inf),
            renewed=jnp.zeros_like(student.renewed).at[places[1:]].set(True),
        )

    def _grouped(
        self,
        points: Point,
        descriptions: jax.Array,
        count: int,
        key: jax.Array,
        outcomes: jax.Array | None = None,
    ) -> Point:
        """A uniform batch of `points`, and then the nearest batches to `count` unlike points."""
        # Descriptions and outcomes weigh the same, however many numbers each has.
        parts = [x for x in (descriptions, outcomes) if x is not None]
        features = jnp.hstack([standardised(x) / max(1, x.shape[1]) ** 0.5 for x in parts])
        centres = features[spread_out(features, count, key)]
        distances = jnp.square(features - centres[:, None]).sum(axis=2)
        nearest = jax.lax.top_k(-distances, self.sampler.batch)[1]
        return take(points, jnp.vstack([jnp.arange(self.sampler.batch), nearest]))


def sampler_baseline(
    sampler: type[Sampler], settings: Settings, summary: str = "", **costs: str
) -> Baseline:
    """Make a method of a `Sampler`, for the `baselines` of a domain over a space of tasks.

    Args:
        sampler: A subclass of `Sampler`.
        settings: Its defaults.
        summary: One line for `rteach list`.
        **costs: `observes` and `evaluates`, as for `Baseline`.

    Returns:
        The baseline.
    """

    def apply(process: SpaceCurriculum, settings: OwnSettings) -> SpaceCurriculum:
        own = sampler(settings, process.space, process.sampler.batch)
        return process.replace(sampler=own, has_candidates=False)

    return Baseline(summary, settings, apply, FirstAction, **costs)


def baselines_in(space: TaskSpace) -> dict[str, Baseline]:
    """The forms that the built-in rules take where tasks are sampled."""
    baselines = {
        "plr": sampler_baseline(
            LevelReplay,
            ReplaySettings(),
            "replays tasks with large errors, and stale ones (Jiang et al. 2021)",
            observes="advantages in training",
        ),
        "learnability": sampler_baseline(
            SFL,
            SFLSettings(),
            "replays tasks that the student sometimes solves (Rutherford et al. 2024)",
            observes="success rates",
            evaluates="many new tasks, now and then",
        ),
        "alp-gmm": sampler_baseline(
            ALPGMM,
            ALPSettings(),
            "regions of the box where returns change (Portelas et al. 2019)",
            observes="returns in training",
        ),
        "random": sampler_baseline(Sampler, Settings(), "uniform sampling of every task"),
    }
    if not isinstance(space, TaskBox):
        del baselines["alp-gmm"]
    return baselines
