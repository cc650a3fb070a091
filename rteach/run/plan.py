"""What a user asked for, checked and resolved to every setting."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from operator import index
from typing import Any

import jax

from rteach import domains
from rteach.errors import UsageError, known
from rteach.folder import Facts, Manifest
from rteach.methods import METHODS
from rteach.process import Process
from rteach.recipes import RECIPES
from rteach.settings import Count, Settings
from rteach.teachers.settings import TeacherSettings

DEFAULT_METHODS = ("pe-actions", "random", "target-only", "hand-built")
MAX_SEEDS = 1_000_000
MAX_FIRST_SEED = 2_000_000_000


class EvaluationSettings(Settings):
    students: Count = 1
    """New students that each seed's teacher is tested on."""


@dataclass(frozen=True)
class Plan:
    domain: str
    recipe: str
    seeds: range
    settings: Mapping[str, Any]  # of the domain, the student and the evaluation
    teachers: Mapping[str, TeacherSettings | None]  # by method; None if it does not learn
    trained_in: Manifest | None = None

    @cached_property
    def process(self) -> Process:
        return domains.load(self.domain).build(self.settings["domain"], self.settings["student"])

    def manifest(self) -> Manifest:
        process, grid = self.process, self.process.grid()
        return Manifest(
            versions={package: version(package) for package in ("rteach", "jax")},
            platform=jax.default_backend(),
            domain=self.domain,
            recipe=self.recipe,
            first_seed=self.seeds.start,
            seeds=len(self.seeds),
            settings={name: group.model_dump(mode="json") for name, group in self.settings.items()},
            methods={
                name: each.model_dump() if each else None for name, each in self.teachers.items()
            },
            trained_in=self.trained_in,
            process=Facts(
                actions=list(process.actions),
                target=process.target,
                iterations=process.iterations,
                threshold=process.threshold,
                grid=list(grid) if grid else None,
            ),
        )


def comparison_plan(
    domain: str,
    methods: str | Sequence[str] | None = None,
    seeds: int = 30,
    first_seed: int = 0,
    recipe: str = "default",
    settings: Mapping[str, Any] | None = None,
) -> Plan:
    domain, recipe = known("domain", domain, domains.DOMAINS), known("recipe", recipe, RECIPES)
    if isinstance(methods, str):
        methods = methods.replace(",", " ").split()
    names = DEFAULT_METHODS if methods is None else [known("method", m, METHODS) for m in methods]
    if not names:
        raise UsageError(f"no method given; choose from {', '.join(METHODS)}")
    if not 1 <= index(seeds) <= MAX_SEEDS:
        raise UsageError(f"cannot run {seeds} seeds; ask for 1 to {MAX_SEEDS:,}")
    if not 0 <= index(first_seed) <= MAX_FIRST_SEED:
        raise UsageError(f"the first seed is {first_seed}; give 0 to {MAX_FIRST_SEED:,}")

    groups = _default_groups(domain)
    changes = _by_group(settings or {}, groups | {"teacher": TeacherSettings()})
    teachers = {
        name: _teacher(domain, recipe, name).updated("teacher", changes["teacher"])
        for name in names
    }
    return Plan(
        domain,
        recipe,
        range(first_seed, first_seed + seeds),
        {name: group.updated(name, changes[name]) for name, group in groups.items()},
        {name: teacher if METHODS[name].learns else None for name, teacher in teachers.items()},
    )


def evaluation_plan(run: Manifest, domain: str | None, settings: Mapping[str, Any]) -> Plan:
    """The methods and seeds of `run`, on new students. Its settings hold where they apply."""
    if run.trained_in:
        raise UsageError("that run is an evaluation; give the run that trained its teachers")
    plan = comparison_plan(
        domain or run.domain, list(run.methods), run.seeds, run.first_seed, run.recipe
    )
    if fixed := [key for key in settings if key.strip().lower().startswith("teacher.")]:
        raise UsageError(f"{fixed[0]} cannot change in trained teachers; use rteach compare")
    changes, trained = _by_group(settings, plan.settings), _default_groups(run.domain)

    def resolved(name: str, group: Settings) -> Settings:
        inherited = run.settings[name] if type(group) is type(trained[name]) else {}
        return group.updated(name, inherited | changes[name])

    return replace(
        plan,
        settings={name: resolved(name, group) for name, group in plan.settings.items()},
        teachers={
            name: None if stored is None else TeacherSettings.model_validate(stored)
            for name, stored in run.methods.items()
        },
        trained_in=run,
    )


def _default_groups(domain: str) -> dict[str, Settings]:
    spec = domains.load(known("domain", domain, domains.DOMAINS))
    evaluation = EvaluationSettings(students=spec.test_students)
    return {"domain": spec.settings, "student": spec.student, "evaluation": evaluation}


def _teacher(domain: str, recipe: str, method: str) -> TeacherSettings:
    tuned = domains.load(domain).recipes
    layers = (
        RECIPES[recipe].changes,
        tuned.get(recipe, {}),
        METHODS[method].changes,
        tuned.get(f"{recipe}/{method}", {}),
    )
    return TeacherSettings(**{key: value for layer in layers for key, value in layer.items()})


def _by_group(
    settings: Mapping[str, Any], groups: Mapping[str, Settings]
) -> defaultdict[str, dict[str, Any]]:
    keys = [f"{name}.{field}" for name, group in groups.items() for field, _ in group]
    changes: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for key, value in settings.items():
        group, field = known("key", key, keys, listed_by="rteach list DOMAIN").split(".")
        changes[group][field] = value
    return changes
