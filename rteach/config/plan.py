"""What a user asked for, checked and resolved to every setting."""

from collections import ChainMap, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import index
from typing import Any

import jax

from rteach._version import __version__
from rteach.config.methods import Method, methods_of
from rteach.config.recipes import RECIPES
from rteach.domains import DOMAINS, checks, loading
from rteach.domains.loading import Given, Source
from rteach.domains.mixed import Draws, Range, mixed, with_draws
from rteach.errors import UsageError, known, listed
from rteach.importing import blamed_on
from rteach.process import Process, View
from rteach.settings import Count, Settings
from rteach.storage.manifest import Costs, Facts, Manifest, flat
from rteach.teachers.settings import TeacherSettings
from rteach.training.loop import TeachingLoop

MAX_SEEDS = 1_000_000
MAX_FIRST_SEED = 2_000_000_000


class EvaluationSettings(Settings):
    students: Count = 1
    """New students that each seed's teacher is tested on."""


@dataclass(frozen=True)
class Plan:
    source: Source
    recipe: str
    seeds: range
    settings: Mapping[str, Any]  # of the domain, the student and the evaluation
    draws: Draws  # the student's settings that differ between students
    teachers: Mapping[str, Any]  # each method's settings, or None
    trained_in: Manifest | None = None

    @cached_property
    def process(self) -> Process:
        return self._process("", self.draws)

    @cached_property
    def methods(self) -> dict[str, Method]:
        return methods_of(self.source.domain)

    @cached_property
    def generator(self) -> str:
        return checks.FAST_KEYS if self.source.is_built_in else checks.generator(self.process)

    def teaching_loop(self, method: str, training: bool = False) -> TeachingLoop:
        settings, process = self.teachers[method], self.process
        if method in self.source.domain.baselines:
            process = self._process(method, self.draws)
        if training and (spread := settings.student_spread) > 1:
            process = self._process(method, self._spread(spread))
        return self.methods[method].build(process, settings)

    def _process(self, method: str, draws: Draws) -> Process:
        def build(student: Settings) -> Process:
            with blamed_on(self.source.name):
                process = self.source.domain.build(self.settings["domain"], student)
            if not self.source.is_built_in:
                checks.require_sound(process)
            baseline = self.source.domain.baselines.get(method)
            return baseline.apply(process, self.teachers[method]) if baseline else process

        return mixed(build, self.settings["student"], draws)

    def _spread(self, factor: float) -> Draws:
        if (rate := getattr(self.settings["student"], "learning_rate", None)) is None:
            raise UsageError("teacher.student_spread needs a student.learning_rate; set it to 1")
        return {"learning_rate": Range(rate / factor, rate * factor, True), **self.draws}

    def manifest(self, platform: str) -> Manifest:
        process, grid = self.process, self.process.grid()
        settings = {name: group.model_dump(mode="json") for name, group in self.settings.items()}
        settings["student"] |= {name: str(draw) for name, draw in self.draws.items()}
        own = {name: each.model_dump(mode="json") for name, each in self.teachers.items() if each}
        methods = {name: self.methods[name] for name in self.teachers}
        return Manifest(
            versions=versions(),
            platform=platform,
            domain=self.source.name,
            recipe=self.recipe,
            first_seed=self.seeds.start,
            seeds=len(self.seeds),
            settings=settings,
            methods={name: own.pop(name) if m.learns else None for name, m in methods.items()},
            rules=own,
            costs={
                n: Costs(observes=m.observes, evaluates=m.evaluates) for n, m in methods.items()
            },
            trained_in=self.trained_in,
            process=Facts(
                actions=list(process.actions),
                target=process.target,
                iterations=process.iterations,
                threshold=process.threshold,
                grid=list(grid) if grid else None,
                aim=self.source.domain.aim,
                coded=process.codebooks(View("actions", 1)).inputs is not None,
                code=None if self.source.is_built_in else checks.digest(process),
            ),
        )


def versions() -> dict[str, str]:
    return {"rteach": __version__, "jax": jax.__version__}


def comparison_plan(
    domain: Given | Source,
    methods: str | Sequence[str] | None = None,
    seeds: int = 30,
    first_seed: int = 0,
    recipe: str = "default",
    settings: Mapping[str, Any] | None = None,
) -> Plan:
    source, recipe = loading.load(domain), known("recipe", recipe, RECIPES)
    spec, choices = source.domain, methods_of(source.domain)
    asked = listed(spec.methods if methods is None else methods, separators=r",\s")
    names = [known("method", name, choices) for name in asked]
    if not names:
        raise UsageError(f"no method given; choose from {', '.join(choices)}")
    if not 1 <= index(seeds) <= MAX_SEEDS:
        raise UsageError(f"cannot run {seeds} seeds; ask for 1 to {MAX_SEEDS:,}")
    if not 0 <= index(first_seed) <= MAX_FIRST_SEED:
        raise UsageError(f"the first seed is {first_seed}; give 0 to {MAX_FIRST_SEED:,}")
    if jax.config.read("jax_enable_x64"):
        raise UsageError("rteach works in 32 bits; turn jax_enable_x64 off")

    groups, changes = default_groups(source), _by_group(settings or {}, source)
    student, draws = with_draws(spec.student, {**spec.draws, **changes["student"]})
    changed = {
        name: groups[name].updated(name, changes[name]) for name in groups if name != "student"
    }

    def own_settings(name: str) -> Settings | None:
        if choices[name].learns:
            return _teacher(source, recipe, name).updated("teacher", changes["teacher"])
        return changed.get(name)

    plan = Plan(
        source,
        recipe,
        range(first_seed, first_seed + seeds),
        {"domain": changed["domain"], "student": student, "evaluation": changed["evaluation"]},
        draws,
        {name: own_settings(name) for name in names},
    )
    unsuited = [name for name in names if not choices[name].suits(plan.process)]
    if unsuited and methods is not None:
        name = unsuited[0]
        raise UsageError(f"{name} needs a `{choices[name].needs}`, and {source.name} has none")
    if unsuited:
        plan = replace(plan, teachers={n: s for n, s in plan.teachers.items() if n not in unsuited})
    return plan


def evaluation_plan(
    run: Manifest, domain: Given | Source | None, settings: Mapping[str, Any]
) -> Plan:
    """The methods and seeds of `run`, on new students. Its settings hold where they apply."""
    if run.trained_in:
        raise UsageError("that run is an evaluation; give the run that trained its teachers")
    if domain is None and run.domain not in DOMAINS:
        raise UsageError(
            f"that run is of {run.domain}, and a folder never makes rteach run code; "
            "name the domain yourself with --domain"
        )
    if fixed := [key for key in settings if key.strip().lower().startswith("teacher.")]:
        raise UsageError(f"{fixed[0]} cannot change in trained teachers; use rteach compare")
    source = loading.load(run.domain if domain is None else domain)
    groups = trained = default_groups(source)
    if run.domain != source.name:
        trained = default_groups(loading.load(run.domain)) if run.domain in DOMAINS else {}
    inherited = {
        f"{name}.{field}": value
        for name, values in run.settings.items()
        if type(groups[name]) is type(trained.get(name))
        for field, value in values.items()
    }
    if run.domain == source.name:  # elsewhere, rules take the settings tuned there
        inherited |= flat(run.rules)
    changes = inherited | flat(_by_group(settings, source))
    plan = comparison_plan(
        source, list(run.methods), run.seeds, run.first_seed, run.recipe, changes
    )
    learned = {name: TeacherSettings.model_validate(s) for name, s in run.methods.items() if s}
    return replace(plan, teachers={**plan.teachers, **learned}, trained_in=run)


def default_groups(source: Source) -> dict[str, Settings]:
    """The settings under each first word of a key."""
    spec = source.domain
    rules = {
        name: method.settings.updated(name, spec.recipes.get(name, {}))
        for name, method in methods_of(spec).items()
        if method.settings
    }
    return {
        "domain": spec.settings,
        "student": spec.student,
        "evaluation": EvaluationSettings(students=spec.test_students),
        "teacher": TeacherSettings(),
    } | rules


def keys_of(source: Source) -> list[str]:
    return list(flat({name: dict(group) for name, group in default_groups(source).items()}))


def _teacher(source: Source, recipe: str, method: str) -> TeacherSettings:
    tuned = source.domain.recipes
    layers = (
        RECIPES[recipe].changes,
        tuned.get(recipe, {}),
        methods_of(source.domain)[method].changes,
        tuned.get(f"{recipe}/{method}", {}),
    )
    return TeacherSettings().updated("teacher", dict(ChainMap(*map(dict, reversed(layers)))))


def _by_group(settings: Mapping[str, Any], source: Source) -> defaultdict[str, dict[str, Any]]:
    keys = keys_of(source)
    changes: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for key, value in settings.items():
        group, field = known("key", key, keys, listed_by="rteach list DOMAIN").split(".")
        changes[group][field] = value
    return changes
