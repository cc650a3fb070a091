"""What can be asked for: domains, methods, recipes and settings."""

import pandas as pd

from rteach.domains import DOMAINS
from rteach.methods import METHODS
from rteach.recipes import RECIPES
from rteach.run.plan import comparison_plan


def names() -> pd.DataFrame:
    summaries = {
        "domain": {name: summary for name, (_, summary) in DOMAINS.items()},
        "method": {name: method.summary for name, method in METHODS.items()},
        "recipe": {name: recipe.summary for name, recipe in RECIPES.items()},
    }
    rows = [(kind, *item) for kind, group in summaries.items() for item in group.items()]
    return pd.DataFrame(rows, columns=["kind", "name", "meaning"])


def keys(domain: str) -> pd.DataFrame:
    """Each key's value under each recipe; the teacher's are those of pe-actions."""
    rows: dict[str, dict[str, object]] = {}
    for recipe in RECIPES:
        plan = comparison_plan(domain, "pe-actions", recipe=recipe)
        for name, group in {**plan.settings, "teacher": plan.teachers["pe-actions"]}.items():
            for field, info in type(group).model_fields.items():
                row = rows.setdefault(f"{name}.{field}", {"meaning": info.description})
                row[recipe] = "built in" if field == "layout" else getattr(group, field)
    table = pd.DataFrame.from_dict(rows, orient="index")[[*RECIPES, "meaning"]]
    return table.reset_index(names="key")
