"""What the command line does, as functions. Each imports the heavy libraries that it needs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console

from rteach.errors import UsageError
from rteach.folder import RunFolder, numbered

if TYPE_CHECKING:
    import pandas as pd

    from rteach.reporting.results import Results
    from rteach.run.plan import Plan

Location = str | PathLike[str]


def compare(
    domain: str,
    methods: str | Sequence[str] | None = None,
    seeds: int = 30,
    *,
    recipe: str = "default",
    settings: Mapping[str, Any] | None = None,
    first_seed: int = 0,
    out: Location | None = None,
    progress: bool = True,
) -> "Results":
    """Train a teacher for each method and seed, test it on new students, and write a report.

    `settings` maps keys such as `"teacher.episodes"` to values. `out` defaults to a folder under
    `runs/`. Seeds that the folder already holds are not run again.
    """
    from rteach.run.plan import comparison_plan

    plan = comparison_plan(domain, methods, seeds, first_seed, recipe, settings)
    return _run(plan, out, plan.domain, progress)


def evaluate(
    run: Location,
    domain: str | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    out: Location | None = None,
    progress: bool = True,
) -> "Results":
    """Test the teachers saved in `run`, and its fixed baselines, on other students."""
    from rteach.run.plan import evaluation_plan

    source = RunFolder(Path(run))
    plan = evaluation_plan(source.manifest(), domain, settings or {})
    return _run(plan, out, f"{plan.domain}-evaluation", progress, source)


def load(*runs: Location) -> "Results":
    """Read one run, or several with the same domain and student. Nothing is written."""
    from rteach.reporting.results import read

    if not runs:
        raise UsageError("no run given; name at least one run folder")
    return read([Path(run) for run in runs], Path(runs[0]))


def report(*runs: Location, out: Location | None = None) -> "Results":
    """Write the report of one run into its folder, or of several into `out`."""
    from rteach.reporting.report import write

    results = load(*runs)
    if out is not None:
        path = Path(out)
        is_own = len(runs) == 1 and path.resolve() == results.path.resolve()
        if RunFolder(path).holds_a_run() and not is_own:
            raise UsageError(f"{path} holds a run with its own report; choose another with --out")
        results = replace(results, path=path)
    elif len(runs) > 1:
        results = replace(
            results, path=next(f.path for f in numbered("report") if not f.path.exists())
        )
    write(results)
    return results


def available(domain: str | None = None) -> "pd.DataFrame":
    """The domains, methods and recipes, or the keys of one domain with their values."""
    from rteach import catalogue

    return catalogue.names() if domain is None else catalogue.keys(domain)


def _run(
    plan: "Plan", out: Location | None, name: str, progress: bool, source: RunFolder | None = None
) -> "Results":
    from rteach.run import devices
    from rteach.run.runner import Runner, prepare

    manifest, works = plan.manifest(), prepare(plan, source)
    console = Console(stderr=True, quiet=not progress, markup=False, highlight=False)
    if out is None:
        folder = next(each for each in numbered(name) if not each.objection(manifest))
    else:
        folder = RunFolder(Path(out))
    with folder.claimed(manifest):
        console.print(f"Running on {devices.describe()}, into {folder.path}", soft_wrap=True)
        Runner(works, plan.seeds, folder).run(console)
        return report(folder.path)
