"""What can be asked for: domains, methods, recipes and settings."""

import pandas as pd

from rteach.config.methods import methods_of
from rteach.config.plan import comparison_plan, default_groups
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


def keys(domain: loading.Given) -> pd.DataFrame:
    """Each key's value under each recipe; the teacher's are those of pe-actions."""
    rows: dict[str, dict[str, object]] = {}
    source = loading.load(domain)
    for recipe in RECIPES:
        plan = comparison_plan(source, "pe-actions", recipe=recipe)
        shown = {f"student.{name}": str(draw) for name, draw in plan.draws.items()}
        shown["domain.layout"] = "built in"
        groups = default_groups(source) | {"teacher": plan.teachers["pe-actions"]}
        for name, group in groups.items():
            for field, info in type(group).model_fields.items():
                row = rows.setdefault(key := f"{name}.{field}", {"meaning": info.description})
                row[recipe] = shown.get(key, getattr(group, field))
    table = pd.DataFrame.from_dict(rows, orient="index")[[*RECIPES, "meaning"]]
    return table.reset_index(names="key")
