"""What a user asked for, checked and resolved to every setting."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from operator import index

import jax

from rteach._jax.tracing import is_traced
from rteach.aliases import OwnSettings, SettingValue
from rteach.config import keys, method_checks
from rteach.config.method_checks import MethodInspection
from rteach.config.naming import GivenMethods, NamedMethod, named_methods
from rteach.config.recipes import RECIPES
from rteach.config.validation import require_valid
from rteach.domains import checks, identity, loading
from rteach.domains.loading import Given, Source
from rteach.domains.mixed import Draws, Range, mixed, with_draws
from rteach.domains.score_range import measured_range
from rteach.errors import UsageError, known
from rteach.importing import blamed_on
from rteach.mdp.rewards import as_reward
from rteach.mdp.units import RAW_SCORES
from rteach.process import Process
from rteach.settings import Settings
from rteach.storage.manifest import UNKNOWN_CODE, Manifest
from rteach.teachers.settings import TeacherSettings
from rteach.training.loop import TeachingLoop
from rteach.training.trainer import Trainer

MAX_SEEDS = 1_000_000
MAX_FIRST_SEED = 2_000_000_000

# Settings of what a teacher sees, each with two values to try.
_UP_TO_THE_PROCESS = {"sharp_view": (False, True), "scale_inputs": (False, True)}
_UP_TO_THE_OBSERVER: Mapping[str, tuple[SettingValue, SettingValue]] = {
    **_UP_TO_THE_PROCESS,
    "sees_age": (False, True),
    "pooling": ("max", "mean"),
    "mini_state": (8, 16),
    "trial_episodes": (8, 16),
}


@dataclass(frozen=True)
class Plan:
    source: Source
    recipe: str
    seeds: range
    settings: Mapping[str, OwnSettings]  # of the domain, the student and the evaluation
    draws: Draws  # the student's settings that differ between students
    methods: Mapping[str, NamedMethod]  # by their ids
    trained_in: Manifest | None = None
    name: str | None = None  # for reports

    @cached_property
    def process(self) -> Process:
        return self._process(None, self.draws)

    @cached_property
    def code(self) -> str | None:
        """A digest of a user's process. A built-in one is known by rteach's version."""
        if self.source.is_built_in:
            return None
        return identity.process_digest(self.process, self.source.scope)

    def scope(self, method: str) -> str:
        """The scope that a method is traced in. It is empty if none of the user's code runs."""
        return self.source.scope if self.methods[method].is_built_in else self.source.code.scope

    def generator(self, method: str) -> str:
        """The fastest kind of key that the process and the method accept."""
        if self.methods[method].is_built_in:
            return self._process_generator
        return self.inspected(method).generator

    def teaching_loop(self, method: str, training: bool = False) -> TeachingLoop:
        named, process = self.methods[method], self.process_for(method, training)
        if named.learns:
            scores = self._score_range() if named.settings.relative_scores else RAW_SCORES
            process = process.replace(score_range=scores)
        return self._built(named, process)

    def trainer(self, method: str) -> Trainer:
        loop = self.teaching_loop(method, training=self.trained_in is None)
        return Trainer(loop, self.methods[method].settings)

    def inspected(self, method: str) -> MethodInspection:
        """Trace the user's code that a method runs, and raise at its first fault."""
        named = self.methods[method]
        students = (named.settings if named.learns else self.settings["evaluation"]).students
        loop, generator = self._built(named, self.process_for(method)), self._process_generator
        whole = not named.is_built_in
        return method_checks.inspected(loop, students, generator, self.scope(method), whole)

    def process_for(self, method: str, training: bool = False) -> Process:
        named = self.methods[method]
        if training and is_traced(spread := named.settings.student_spread):
            raise UsageError("teacher.student_spread sets code, so it cannot be traced")
        if training and spread > 1:
            return self._process(named, self._spread(spread))
        is_baseline = named.kind in self.source.domain.baselines
        return self._process(named, self.draws) if is_baseline else self.process

    def refuse_unused(self, settings: Mapping[str, SettingValue]) -> None:
        """Raise if one of the settings that a user gave has no effect on this plan."""
        for key in keys.spelled(settings, self.source, self.methods.values()):
            if not self.uses(key):
                raise UsageError(
                    f"{key} applies to none of the methods ({', '.join(self.methods)}) "
                    "as they are set; leave it out, or add a method that uses it"
                )

    def uses(self, key: str) -> bool:
        group, field = key.split(".")
        return group in self.settings or any(
            (group == name or (group == "teacher" and named.learns))
            and _heeds(named, field)
            and self._shapes_the_view(named, field)
            for name, named in self.methods.items()
        )

    def _shapes_the_view(self, named: NamedMethod, field: str) -> bool:
        """Only a trace can tell whether a process, or a user's observer, reads such a setting."""
        doubtful = _UP_TO_THE_PROCESS if named.is_built_in else _UP_TO_THE_OBSERVER
        if not (field in doubtful and isinstance(named.settings, TeacherSettings)):
            return True

        def digest(value: SettingValue) -> str:
            other = replace(named, settings=named.settings.updated("teacher", {field: value}))
            traces = replace(self, methods={named.id: other}).inspected(named.id).traces
            teacher = self._built(other, self.process).teacher
            return identity.traces_digest(traces, teacher, self.scope(named.id))

        one, other = map(digest, doubtful[field])
        return one != other or one.startswith(UNKNOWN_CODE)

    @cached_property
    def _process_generator(self) -> str:
        if self.source.is_built_in:
            return checks.FAST_KEYS
        return checks.inspected(self.process, self.source.scope).generator

    def _built(self, named: NamedMethod, process: Process) -> TeachingLoop:
        if not self.scope(named.id):
            return named.method.build(process, named.settings)
        with blamed_on(f"{named.title}, in {self.source.name},"):
            return named.method.build(process, named.settings)

    def _score_range(self) -> tuple[float, float]:
        if self.process.score_range:
            return self.process.score_range
        measured, problem = self.source.score_ranges, repr((self.settings, self.draws))
        if problem not in measured:
            with blamed_on(self.source.name):
                measured[problem] = measured_range(self.process, self.source.scope)
        return measured[problem]

    def _process(self, named: NamedMethod | None, draws: Draws) -> Process:
        baseline = named and self.source.domain.baselines.get(named.kind)

        def build(student: Settings) -> Process:
            with blamed_on(self.source.name):
                process = self.source.domain.build(self.settings["domain"], student)
                if named and baseline:
                    process = baseline.apply(process, named.settings)
                if self.source.is_built_in:
                    return process
                return checks.checked(process, self.source.scope, is_taught=not baseline)

        return mixed(build, self.settings["student"], draws)

    def _spread(self, factor: float) -> Draws:
        if (rate := getattr(self.settings["student"], "learning_rate", None)) is None:
            raise UsageError("teacher.student_spread needs a student.learning_rate; set it to 1")
        return {"learning_rate": Range(rate / factor, rate * factor, True), **self.draws}


def _heeds(named: NamedMethod, field: str) -> bool:
    """The weights of learning progress are idle under a reward that does not use it."""
    if named.learns and field in ("task_progress", "target_progress"):
        reward = as_reward(named.settings.reward)
        return reward is not None and reward.uses_progress
    return named.takes(field)


def comparison_plan(
    domain: Given | Source,
    methods: GivenMethods | None = None,
    seeds: int = 30,
    first_seed: int = 0,
    recipe: str = "default",
    settings: Mapping[str, SettingValue] | None = None,
) -> Plan:
    """With no methods, take those of the domain's default comparison that suit its process."""
    source, recipe = loading.load(domain), known("recipe", recipe, RECIPES)
    require_valid(source)
    named = named_methods(source.domain.methods if methods is None else methods, source)
    if not 1 <= index(seeds) <= MAX_SEEDS:
        raise UsageError(f"cannot run {seeds} seeds; ask for 1 to {MAX_SEEDS:,}")
    if not 0 <= index(first_seed) <= MAX_FIRST_SEED:
        raise UsageError(f"the first seed is {first_seed}; give 0 to {MAX_FIRST_SEED:,}")
    if jax.config.read("jax_enable_x64"):
        raise UsageError("rteach works in 32 bits; turn jax_enable_x64 off")

    changes = keys.by_group(keys.spelled(settings or {}, source, named.values()))
    problem = keys.problem_defaults(source.domain)
    student, draws = with_draws(problem["student"], {**source.domain.draws, **changes["student"]})
    problem = {
        name: student if name == "student" else group.updated(name, changes[name])
        for name, group in problem.items()
    }
    plan = Plan(source, recipe, range(first_seed, first_seed + seeds), problem, draws, {})
    named = {
        name: keys.resolved(each, source, plan.process, recipe, changes)
        for name, each in named.items()
    }

    lacks = {name: lack for name in named if (lack := named[name].method.lack(plan.process))}
    if lacks and (methods is not None or len(lacks) == len(named)):
        name, lack = next(iter(lacks.items()))
        raise UsageError(f"{named[name].title} needs {lack}, and {source.name} has none")
    plan = replace(plan, methods={name: named[name] for name in named if name not in lacks})
    for name in (name for name, each in plan.methods.items() if not each.is_built_in):
        plan.inspected(name)
    return plan
