"""What can be asked for: domains, methods, recipes and settings."""

import pandas as pd

from rteach.config.keys import resolved
from rteach.config.methods import methods_of
from rteach.config.naming import GivenMethods, named_methods
from rteach.config.plan import comparison_plan
from rteach.config.recipes import RECIPES
from rteach.domains import DOMAINS, loading
from rteach.domains.step_size import DOMAIN as STEP_SIZE


def names() -> pd.DataFrame:
    summaries = {
        "domain": {name: summary for name, (_, summary) in DOMAINS.items()},
        "method": {name: method.summary for name, method in methods_of(STEP_SIZE).items()},
        "recipe": {name: recipe.summary for name, recipe in RECIPES.items()},
    }
    rows = [(kind, *item) for kind, group in summaries.items() for item in group.items()]
    return pd.DataFrame(rows, columns=["kind", "name", "meaning"])


def keys(domain: loading.Given, methods: GivenMethods | None) -> pd.DataFrame:
    """Each key's value under each recipe. By default, the teacher's are those of pe-actions."""
    rows: dict[str, dict[str, object]] = {}
    source = loading.load(domain)
    rules = [name for name, method in methods_of(source.domain).items() if not method.learns]
    named = named_methods(methods or ["pe-actions", *rules], source)
    plan = comparison_plan(source, "random")
    shown = {f"student.{name}": str(draw) for name, draw in plan.draws.items()}
    shown["domain.layout"] = "built in"
    for recipe in RECIPES:
        groups = dict(plan.settings)
        for name, each in named.items():
            group = "teacher" if each.learns and not methods else name
            groups[group] = resolved(each, source, plan.process, recipe, {}).settings
        for name, group_settings in groups.items():
            for field, info in type(group_settings).model_fields.items():
                row = rows.setdefault(key := f"{name}.{field}", {"meaning": info.description or ""})
                row[recipe] = shown.get(key, getattr(group_settings, field))
    table = pd.DataFrame.from_dict(rows, orient="index")[[*RECIPES, "meaning"]]
    return table.reset_index(names="key")
