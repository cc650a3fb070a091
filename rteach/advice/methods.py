"""Advice from any method that picks among actions."""

from functools import lru_cache
from typing import Any, override

import jax
import jax.numpy as jnp
import numpy as np

from rteach._jax.tracing import reads
from rteach.advice.advisor import Advisor, Arrays, on_host, restored
from rteach.advice.reported import Report, Reported
from rteach.aliases import Weights
from rteach.batching import all_finite, by_path, take
from rteach.config.method import Method
from rteach.domains import step_size
from rteach.errors import UsageError
from rteach.importing import blamed_on
from rteach.mdp.episode import EpisodeState
from rteach.mdp.mdp import TeachingMDP
from rteach.settings import Settings
from rteach.storage.weights import fit, in_structure
from rteach.students.objectives import Classification
from rteach.teachers.teacher import TeacherState

_RULES_MEMORY = 1000  # iterations, for a rule that keeps some of a whole life


@lru_cache
def stand_in(actions: int, target: int) -> Reported:
    """For a method that needs no more facts than these."""
    if not 0 <= target <= actions:
        raise UsageError(f"the target is {target}; give an action's index, or {actions} for none")
    names = tuple(map(str, range(actions)))
    return Reported(names, target, _RULES_MEMORY, 1.0, graduates=False)


class MethodAdvisor(Advisor):
    """It takes one step of the usual teaching loop at each call.

    Without a `process`, the first call's arrays give the number of tasks.
    """

    def __init__(
        self,
        name: str,
        method: Method,
        settings: Settings,
        seed: int,
        process: Reported | None = None,
        weights: Weights = None,
        shape: tuple[int | None, int | None] = (None, None),
    ) -> None:
        super().__init__(name, process.actions if process else (), seed)
        self._method, self._settings, self._shape = method, settings, shape
        self._given_process = process
        self._weights = jax.device_put(weights, jax.devices("cpu")[0])
        self._step = on_host(self._traced_step)
        self._step_view = on_host(_step_view)

    @override
    def _advise(self, arrays: dict[str, np.ndarray]) -> int:
        process = self._process({name: x.shape for name, x in arrays.items()})
        report, memory = process.checked(arrays), dict(self._memory)
        iteration = int(memory.pop("iteration", -1)) + 1
        if "age" in arrays and self._given_process:  # Only then is the length of a life known.
            iteration = round(float(arrays["age"]) * process.iterations)
        given = {name: array for name, array in report._asdict().items() if name in arrays}
        counts = np.array([self.seed, self._calls, min(iteration, process.iterations)], np.uint32)
        with blamed_on(f"{self.name}, given these arrays,"):
            memory, result = self._step(self._weights, memory, given, counts)
        action, is_finite = np.asarray(result).tolist()
        if not is_finite:
            raise UsageError(
                f"the teacher's values are not finite: seed {self.seed} diverged in training, or "
                "the arrays are far too large"
            )
        self._memory, self._calls = {**memory, "iteration": iteration}, self._calls + 1
        self.actions = process.actions
        return action

    @override
    def _step_factor(
        self,
        rate: np.ndarray,
        before: np.ndarray,
        after: np.ndarray,
        labels: np.ndarray | None,
        age: float | None,
    ) -> float:
        if self.actions != tuple(step_size.FACTORS):
            return super()._step_factor(rate, before, after, labels, age)
        if labels is None:
            raise UsageError("this teacher reads logits; give them, and their `labels`")
        if np.array_equal(before, after):
            self.reset()
        action = self.advise(
            age=age, **jax.device_get(self._step_view(rate, before, after, labels))
        )
        return step_size.FACTORS[self.actions[action]]

    def _process(self, shapes: dict[str, tuple[int, ...]]) -> Reported:
        if self._given_process:
            return self._given_process
        (actions, target), of_tasks = self._shape, ("scores", "success", "errors", "descriptions")
        tasks = next((shapes[name][0] for name in of_tasks if shapes.get(name)), actions)
        if not tasks:
            raise UsageError(
                f"{self.name} needs `scores`, `success` or `errors`, one for each task"
            )
        return stand_in(actions or tasks, tasks - 1 if target is None else target)

    def _traced_step(
        self, weights: Weights, memory: Arrays, given: Arrays, counts: jax.Array
    ) -> tuple[Arrays, jax.Array]:
        """Return the memory, and the action with whether the teacher's values were finite."""
        process = self._process({name: x.shape for name, x in given.items()})
        blank = process.checked({name: np.zeros(x.shape, np.float32) for name, x in given.items()})
        report = jax.tree.map(jnp.asarray, blank._replace(**given))
        loop = self._method.build(process.replace(report=report), self._settings)
        mdp, teacher = loop.mdp.replace(easiest_first=False), loop.teacher
        seed, calls, iteration = counts.astype(jnp.int32)
        key, update_key, act_key = jax.random.split(
            jax.random.fold_in(jax.random.key(seed), calls), 3
        )
        if self._method.learns:
            mdp = mdp.replace(reward=None)

        episode = mdp.reset(key)
        (read,) = reads(lambda episode: mdp.observe_alone(episode, key), (episode,))
        if missing := sorted(_needed(mdp, read) - given.keys()):
            raise UsageError(f"{self.name} needs `{'` and `'.join(missing)}`; give it to `advise`")
        state = teacher.init(take(episode.observation, None), key)
        shapes, action = state.weights, jnp.int32(0)
        rule = None if self._method.learns else state
        if memory:
            episode, rule, action = restored((episode, rule, action), memory)
        episode = episode.replace(iteration=iteration - ~episode.is_new)
        episode, transition = mdp.step(episode, action, key)
        seen = take(episode.observation, None)
        if rule is None:
            state = TeacherState(_fitted(weights, shapes, given))
        else:
            state = rule = teacher.update(rule, take(transition, None), jnp.float32(0), update_key)
        action = teacher.act(state, seen, act_key)[0].astype(jnp.int32)
        is_finite = all_finite(teacher.explain(state.weights, seen)[0])
        # If nothing reads the past, none is kept, and the arrays' shapes may change between calls.
        reads_past = any(jax.tree.leaves(read.replace(student=None, iteration=None)))
        kept = by_path((episode, rule, action)) if rule is not None or reads_past else {}
        return kept, jnp.array([action, is_finite])


def _needed(mdp: TeachingMDP, read: EpisodeState) -> set[str]:
    """The arrays that a user must give. `read` flags each part that the observer depends on."""
    needed = {name for name in Report._fields if getattr(read.student, name)}
    of_scores = read.task_score, read.target_score, read.target_gain, read.last_scores
    if any(of_scores) or mdp.reward is not None:
        needed.add("scores")
    if not mdp.observer.needs_success:
        needed.discard("success")
    return needed - {"descriptions", "context"}  # A domain's may be empty too.


def _fitted(weights: Weights, shapes: Weights, given: Arrays) -> Weights:
    if not fit(weights, shapes):
        sizes = ", ".join(f"`{name}` {array.shape}" for name, array in given.items())
        raise UsageError(f"these arrays are unlike those it was trained on: {sizes}")
    return in_structure(weights, shapes)


def _step_view(
    rate: jax.Array, before: jax.Array, after: jax.Array, labels: jax.Array
) -> dict[str, Any]:
    behavior = step_size.step_behavior(Classification(), before, after, labels)
    context = step_size.step_context(Classification(), rate, before, after, labels)
    return behavior._asdict() | {"context": context}
