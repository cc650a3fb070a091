"""The keys of settings, such as `teacher.episodes`, and the values that they resolve to."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from inspect import get_annotations

from rteach.aliases import SettingValue
from rteach.config.methods import methods_of
from rteach.config.naming import NamedMethod
from rteach.config.recipes import RECIPES
from rteach.domains.domain import Domain
from rteach.domains.loading import Source
from rteach.errors import known
from rteach.process import Process
from rteach.settings import Count, Settings
from rteach.teachers.settings import TeacherSettings, TrainingSettings

type Changes = dict[str, SettingValue]

_USUAL = TeacherSettings()


class EvaluationSettings(Settings):
    students: Count = 1
    """New students that each seed's teacher is tested on."""


def problem_defaults(domain: Domain) -> dict[str, Settings]:
    """The settings that every method shares, under the first word of their keys."""
    evaluation = EvaluationSettings(students=domain.test_students)
    return {"domain": domain.settings, "student": domain.student, "evaluation": evaluation}


def keys_of(source: Source, methods: Collection[NamedMethod] = ()) -> list[str]:
    """Every key that is spelled right, whether or not it has an effect on these methods."""
    groups = [*problem_defaults(source.domain).items(), ("teacher", _USUAL)]
    groups += [(name, m.settings) for name, m in methods_of(source.domain).items() if not m.learns]
    for each in methods:
        groups += [(name, each.settings) for name in [each.id, *["teacher"] * each.learns]]
    return list(dict.fromkeys(f"{name}.{field}" for name, group in groups for field, _ in group))


def spelled(
    given: Mapping[str, SettingValue], source: Source, methods: Collection[NamedMethod]
) -> Changes:
    """Return `given` under the keys' own spellings."""
    keys, ids = keys_of(source, methods), {each.title.lower(): each.id for each in methods}
    return {spelled_key(key, keys, ids): value for key, value in given.items()}


def spelled_key(key: str, keys: list[str], ids: Mapping[str, str]) -> str:
    """A method's title may stand for its id, which `ids` gives for each in lower case."""
    group, dot, field = key.strip().rpartition(".")
    typed = ids.get(group.lower(), group) + dot + field
    return known("key", typed, keys, listed_by="rteach list DOMAIN")


def by_group(changes: Changes) -> defaultdict[str, Changes]:
    groups: defaultdict[str, Changes] = defaultdict(dict)
    for key, value in changes.items():
        group, field = key.split(".")
        groups[group][field] = value
    return groups


def resolved(
    named: NamedMethod,
    source: Source,
    process: Process,
    recipe: str,
    changes: Mapping[str, Changes],
) -> NamedMethod:
    """Return the method with its final settings: its defaults here, and then the user's changes."""
    domain, own = source.domain, named.method.settings
    shared = changes.get("teacher", {}) if named.learns else {}
    asked = {k: v for k, v in (shared | changes.get(named.id, {})).items() if named.takes(k)}
    if not named.learns:
        tuned = own.updated(named.id, domain.recipes.get(named.kind, {}))
        return replace(named, settings=tuned).with_changes(asked, source.code)

    # A teacher that is not DQN may mean something else by a name such as `learning_rate`.
    base = TeacherSettings if isinstance(own, TeacherSettings) else TrainingSettings
    open_fields = base.model_fields.keys() - own.model_fields_set - _redeclared(type(own), base)

    def under(of_recipe: Mapping[str, SettingValue]) -> NamedMethod:
        general = {**of_recipe, **domain.recipes.get(recipe, {})}
        values = {name: value for name, value in general.items() if name in open_fields}
        values |= domain.recipes.get(f"{recipe}/{named.kind}", {})
        defaults = replace(named, settings=own.updated("teacher", values))
        return defaults.with_changes(asked, source.code)

    fixed = RECIPES[recipe].fixed(domain)
    return under({**fixed, **RECIPES[recipe].derived(under(fixed).settings, domain, process)})


def _redeclared(subclass: type, base: type) -> set[str]:
    added = subclass.__mro__[: subclass.__mro__.index(base)]
    return {name for each in added for name in get_annotations(each)}
