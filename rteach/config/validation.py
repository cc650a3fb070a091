"""Mistakes in the names and settings that a user's `Domain` declares."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import get_args

from rteach.config.methods import METHODS, methods_of
from rteach.config.naming import GROUPS
from rteach.config.recipes import RECIPES
from rteach.domains.domain import Domain
from rteach.domains.loading import Source
from rteach.errors import UsageError, known
from rteach.storage.manifest import FILE_NAME, Aim
from rteach.teachers.settings import TeacherSettings


@lru_cache(maxsize=16)
def require_valid(source: Source) -> None:
    """Raise if anything in the domain is misspelt, or would have no effect."""
    domain = source.domain
    try:
        taken = [*GROUPS, *(name for name, method in METHODS.items() if method.learns)]
        for name in domain.baselines:
            if not re.fullmatch(FILE_NAME, name) or name in taken:
                raise UsageError(f"the baseline {name!r} needs a new name, of a-z, 0-9 and -")
        for name in domain.draws:
            _exact("key of Domain.draws:", name, dict(domain.student))
        _exact("aim", domain.aim, get_args(Aim))
        for name in ("budget", "student_spread"):
            if not getattr(domain, name) >= 1:
                raise UsageError(f"Domain.{name} is {getattr(domain, name)}; give 1 or more")
        _check_recipes(domain)
    except UsageError as error:
        raise UsageError(f"{source.name}: {error}") from None


def _check_recipes(domain: Domain) -> None:
    methods = methods_of(domain)
    rules = {name: method.settings for name, method in methods.items() if not method.learns}
    learned = [f"{recipe}/{name}" for recipe in RECIPES for name in methods if methods[name].learns]
    for key, changes in domain.recipes.items():
        _exact("key of Domain.recipes:", key, [*RECIPES, *learned, *rules])
        if key in rules:
            rules[key].updated(key, changes)
            continue
        TeacherSettings().updated("teacher", changes)
        _, _, method = key.partition("/")
        if method and (ignored := methods[method].ignores & changes.keys()):
            raise UsageError(f"{min(ignored)} in Domain.recipes has no effect on {method}")


def _exact(kind: str, name: str, names: Iterable[str]) -> None:
    if (spelled := known(kind, name, names)) != name:
        raise UsageError(f"unknown {kind} {name!r}; did you mean {spelled}?")
