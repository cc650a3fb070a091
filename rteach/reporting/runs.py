"""Reading run folders, and joining those that measure the same thing."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from rteach.errors import UsageError
from rteach.reporting.results import MethodResults, Results
from rteach.storage.folder import Arrays, RunFolder
from rteach.storage.manifest import difference


def read(paths: Sequence[Path], report_path: Path) -> Results:
    """Join runs that measure the same thing. Methods that were trained differently stay apart."""
    runs = [(RunFolder(path), RunFolder(path).manifest()) for path in paths]
    first = runs[0][1]
    groups: dict[tuple[str, str], list[RunFolder]] = {}
    for folder, manifest in runs:
        if differs := difference(manifest.measure(), first.measure()):
            raise UsageError(
                f"{folder.path} cannot be set beside {paths[0]} ({differs}); report them separately"
            )
        for method in manifest.methods:
            origin = str(sorted(manifest.origin(method).items()))
            groups.setdefault((method, origin), []).append(folder)

    names_differ = len({path.name for path in paths}) == len(set(paths))
    titles = {path: (names_differ and path.name) or str(path) for path in paths}
    rows, methods = {}, {}
    for (method, _), members in groups.items():
        is_ambiguous = sum(other == method for other, _ in groups) > 1
        name = f"{method} ({titles[members[0].path]})" if is_ambiguous else method
        rows[name], methods[name] = members, method
    if (results := joined(rows, report_path, methods=methods)) is None:
        raise UsageError(f"{paths[0]} has no finished seed; run its command again")
    return results


def joined(
    rows: Mapping[str, Sequence[RunFolder]],
    report_path: Path,
    seeds: range = range(0),
    methods: Mapping[str, str] | None = None,
) -> Results | None:
    """A row from each group of like folders: of their only method, unless `methods` names one."""
    made, unfinished, first = {}, {}, None
    for name, folders in rows.items():
        runs = {folder: folder.manifest() for folder in folders if folder.exists()}
        asked = set(seeds).union(*(run.seed_range for run in runs.values()))
        if run := next(iter(runs.values()), None):
            first, method = first or run, methods[name] if methods else next(iter(run.methods))
            if parts := [part for folder in runs for part in folder.parts(method)]:
                made[name] = MethodResults(
                    **_each_seed_once(parts),
                    rule=run.rules.get(method, {}),
                    costs=run.costs.get(method),
                    teacher=run.methods[method],
                    trained_on=(run.trained_in or run).domain if run.methods[method] else None,
                )
                asked -= set(made[name].seed.tolist())
        if asked:
            unfinished[name] = len(asked)
    return Results(report_path, first, made, unfinished) if first and made else None


def _each_seed_once(parts: Sequence[Arrays]) -> Arrays:
    _, rows = np.unique(np.concatenate([part["seed"] for part in parts]), return_index=True)
    return {name: np.concatenate([part[name] for part in parts])[rows] for name in parts[0]}
