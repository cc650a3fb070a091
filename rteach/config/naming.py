"""Finding the methods and rewards that a request names: built in, in a file, or as objects."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from inspect import isabstract, signature
from typing import Self

from rteach import importing
from rteach.aliases import OwnSettings, SettingValue
from rteach.config.method import Method
from rteach.config.methods import methods_of
from rteach.domains.loading import Source
from rteach.errors import UsageError, known, split_names
from rteach.importing import UserCode, blamed_on, located
from rteach.mdp.observations import Observer
from rteach.mdp.rewards import REWARDS, Reward
from rteach.settings import Settings
from rteach.storage.folder import slug
from rteach.teachers.dqn import DQN
from rteach.teachers.settings import TeacherSettings
from rteach.teachers.teacher import Teacher

GROUPS = ("domain", "student", "evaluation", "teacher")
"""The first words of keys that are no method's."""

type GivenMethod = str | Method | Callable[[], Method] | NamedMethod
type GivenMethods = GivenMethod | Iterable[GivenMethod] | Mapping[str, GivenMethod]


@dataclass(frozen=True)
class NamedMethod:
    """A method as a request has it."""

    method: Method
    title: str
    """For tables and legends."""
    kind: str
    """A built-in method's name, `file.py:name` with no folders, or `python:name`."""
    reference: str | None
    """What finds it again, unless it was given as an object."""
    settings: OwnSettings
    reward_reference: str | None = None

    @property
    def id(self) -> str:
        """Its folder's name, and the first word of its keys."""
        has_letters = re.search("[a-z0-9]", self.title.lower()) and self.title.isascii()
        digest = "" if has_letters else f"-{sha256(self.title.encode()).hexdigest()[:6]}"
        return slug(self.title) + digest

    @property
    def learns(self) -> bool:
        return self.method.learns

    @property
    def is_built_in(self) -> bool:
        """It runs none of the user's code, not even as its reward."""
        has_own_reward = self.learns and isinstance(self.settings.reward, Reward)
        return ":" not in self.kind and not has_own_reward

    def takes(self, field: str) -> bool:
        return field in type(self.settings).model_fields and field not in self.method.ignores

    def with_changes(self, changes: Mapping[str, SettingValue], code: UserCode) -> Self:
        """Apply a user's changes, which may name a reward in a file."""
        group, reference = "teacher" if self.learns else self.id, changes.get("reward")
        if not (self.learns and isinstance(reference, str) and importing.is_reference(reference)):
            return replace(self, settings=self.settings.updated(group, changes))
        settings = self.settings.updated(group, {**changes, "reward": _reward(reference, code)})
        return replace(self, settings=settings, reward_reference=reference)

    def with_stored(self, values: Mapping[str, SettingValue]) -> Self:
        """Take the settings in a manifest. That runs no code."""
        with blamed_on(f"{self.kind}, given the settings that it was run with,"):
            return replace(self, settings=type(self.settings).model_validate(values))


def named_methods(given: GivenMethods, source: Source) -> dict[str, NamedMethod]:
    """Return each method by its id, with its default settings. Text may be `TITLE=METHOD`."""
    pairs: list[tuple[str | None, GivenMethod]]
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        many = [given] if isinstance(given, Method | NamedMethod) or callable(given) else given
        pairs = [pair for each in split_names(many) for pair in _titled(each)]
    named: dict[str, NamedMethod] = {}
    built_in = methods_of(source.domain)
    for title, one in pairs:
        method = _named(one, source)
        method = replace(method, title=title.strip()) if title else method
        if method.id in GROUPS or (method.id in built_in and method.id != method.kind):
            raise UsageError(f"the name {method.title!r} is taken; write NAME={method.kind}")
        if named.setdefault(method.id, method) != method:
            raise UsageError(f"two methods are named {method.id}; write NAME={method.kind} for one")
    if not named:
        raise UsageError(f"no method given; choose from {', '.join(built_in)}")
    return named


def _titled(given: GivenMethod) -> list[tuple[str | None, GivenMethod]]:
    if not isinstance(given, str):
        return [(None, given)]
    # A folder's name may hold an equals sign too.
    file = importing.file_of(given)
    title, _, method = ("", "", given) if file and file.is_file() else given.rpartition("=")
    if title or importing.is_reference(method):
        return [(title or None, method.strip())]
    return [(None, name) for name in method.split()]


def _named(given: GivenMethod, source: Source) -> NamedMethod:
    if isinstance(given, NamedMethod):
        return given
    if isinstance(given, str) and not importing.is_reference(given):
        built_in = methods_of(source.domain)
        name = known("method", given, built_in)
        return NamedMethod(built_in[name], name, name, name, built_in[name].settings)
    if isinstance(given, str):
        kind, reference = importing.short_name(given), given
        method = _made(kind, source.code.resolve(given))
        place, _, name = kind.rpartition(":")
        title = place.removesuffix(".py").rpartition(".")[2] if name == "make" else name
    else:
        method, reference = _made("a method", given), None
        parts = [part for part in (method.teacher, method.observer) if not _is_ours(part)]
        title = getattr(given, "__name__", (parts or [method.teacher])[0].__name__)
        kind = f"python:{method.name or title}"
    return NamedMethod(method, method.name or title, kind, reference, method.settings)


def _is_ours(part: type) -> bool:
    return part.__module__.startswith("rteach.")


def _made(name: str, found: object) -> Method:
    """Call `found` if it makes a method, and check the method's parts."""
    if callable(found) and not isinstance(found, type):
        name = located(found)
        with blamed_on(name):
            found = found()
    if not isinstance(found, Method):
        raise UsageError(f"{name} gives {found!r:.60}; give a rteach.Method")
    for part, base in ((found.teacher, Teacher), (found.observer, Observer)):
        if not (isinstance(part, type) and issubclass(part, base)):
            raise UsageError(
                f"{name} gives Method {part!r:.60}; give a subclass of {base.__name__}"
            )
    if isabstract(found.teacher):
        missing = ", ".join(found.teacher.__abstractmethods__)
        raise UsageError(f"{located(found.teacher)} has no `{missing}`; define it")
    needed = TeacherSettings if issubclass(found.teacher, DQN) else Settings
    if not isinstance(found.settings, needed):
        raise UsageError(f"{name} gives Method other settings; give a {needed.__name__}()")
    if found.reward is not None and found.learns:
        raise UsageError(f"{name} gives a reward to a Method that learns; put it in its settings")
    if isinstance(found.reward, str):
        return replace(found, reward=known("reward", found.reward, REWARDS))
    return replace(found, reward=Reward(found.reward)) if callable(found.reward) else found


def _reward(reference: str, code: UserCode) -> Reward:
    """A `Reward`, a function of an `Outcome`, or a function of nothing that gives either."""
    found, name = code.resolve(reference), importing.short_name(reference)
    if callable(found) and not signature(found).parameters:
        with blamed_on(name):
            found = found()
    if not (isinstance(found, Reward) or callable(found)):
        raise UsageError(f"{name} gives {found!r:.60}; give a function of a rteach.Outcome")
    return replace(found, name=name) if isinstance(found, Reward) else Reward(found, name=name)
