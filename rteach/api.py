"""What the command line does, as functions. Each imports the heavy libraries that it needs."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack, cast

from rteach.aliases import SettingValue
from rteach.errors import UsageError, known, split_names

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from rteach.advice.advisor import Advisor
    from rteach.advice.explanation import Explanation
    from rteach.config.naming import GivenMethods
    from rteach.config.plan import Plan
    from rteach.domains.loading import Given
    from rteach.execution.session import Session
    from rteach.execution.tracking import Callback
    from rteach.reporting.results import Results
    from rteach.reporting.sweeps import SweepResults
    from rteach.sweeps.dry_run import DryRun

type Location = str | os.PathLike[str]

CHECKPOINT_SECONDS = 120.0


class RunOptions(TypedDict, total=False):
    progress: bool
    ray: str | None
    checkpoint_seconds: float
    tensorboard: bool
    callback: "Callback | None"


def compare(
    domain: "Given",
    methods: "GivenMethods | None" = None,
    seeds: int = 30,
    *,
    recipe: str = "default",
    settings: Mapping[str, SettingValue] | None = None,
    first_seed: int = 0,
    out: Location | None = None,
    against: str | None = None,
    name: str | None = None,
    **options: Unpack[RunOptions],
) -> "Results":
    """Train a teacher for each method and seed, test it on new students, and write a report.

    Args:
        domain: A name, `"file.py:name"`, a `Process`, a `Domain`, or a function that gives one.
        methods: A list of names, `"file.py:name"`s, `Method`s or functions that give one, or a dict
            of those by their names in the report. By default, the domain's usual ones.
        seeds: How many for each method.
        recipe: `"default"` or `"thesis"`.
        settings: Values by key, as `{"teacher.episodes": 400}`. `available(domain)` lists the keys.
        first_seed: To keep tuning seeds apart from reported ones.
        out: The run's folder, by default under `runs/`. Seeds that it holds are not run again.
        against: The method that each other is tested against.
        name: The run's, for tables and legends.
        **options: `progress=False` for silence; `ray`, a cluster's address or `"local"`;
            `checkpoint_seconds`; `tensorboard=True`; and `callback`, a function for live metrics.

    Returns:
        The results, which are also in the folder.

    Examples:
        >>> import rteach, tempfile
        >>> results = rteach.compare("maze", "random,hand-built", 3, out=tempfile.mkdtemp())
        >>> results.summary.auc.idxmax()
        'hand-built'
    """
    from rteach.config.plan import comparison_plan

    session = _session(**options)
    with session.as_driver():
        plan = comparison_plan(domain, methods, seeds, first_seed, recipe, settings)
        plan = _as_asked(plan, settings, against, name)
        with session.ran(plan, out, name or plan.source.name) as folder:
            return cast("Results", report(folder.path, against=against))


def evaluate(
    run: Location,
    domain: "Given | None" = None,
    *,
    methods: "GivenMethods | None" = None,
    settings: Mapping[str, SettingValue] | None = None,
    out: Location | None = None,
    against: str | None = None,
    name: str | None = None,
    **options: Unpack[RunOptions],
) -> "Results":
    """Test the teachers saved in a run, and its rules, on other students.

    Args:
        run: A finished run's folder.
        domain: As for `compare`. By default the run's, if that is built in.
        methods: Those of the run's methods that are your own, since a folder never runs code.
        settings: Changes to the run's own or, in another domain, to that domain's.
        out: The new run's folder, by default under `runs/`.
        against: The method that each other is tested against.
        name: The new run's, for tables and legends.
        **options: As for `compare`.

    Returns:
        The results on the new students.
    """
    from rteach.config.evaluation import evaluation_plan
    from rteach.storage.folder import RunFolder

    session, source = _session(**options), RunFolder(_single_run(run))
    with session.as_driver():
        plan = evaluation_plan(source.manifest(), domain, settings or {}, methods)
        plan = _as_asked(plan, settings, against, name)
        with session.ran(plan, out, name or f"{plan.source.name}-evaluation", source) as folder:
            return cast("Results", report(folder.path, against=against))


def sweep(
    file: Location,
    domains: str | list[str] | None = None,
    methods: str | list[str] | None = None,
    seeds: int | None = None,
    *,
    out: Location | None = None,
    shard: str | None = None,
    tune_only: bool = False,
    dry_run: bool = False,
    against: str | None = None,
    **options: Unpack[RunOptions],
) -> "SweepResults | DryRun":
    """Run a sweep file: choose each method's cell on tuning seeds, and report fresh seeds.

    Args:
        file: A TOML file of domains, methods and grids.
        domains: In place of the file's.
        methods: In place of the file's.
        seeds: In place of the file's.
        out: The sweep's folder, by default under `runs/`.
        shard: `"I/N"`, to run only every Nth seed.
        tune_only: Run no fresh seeds.
        dry_run: Only list the cells and compilations, and estimate memory and time.
        against: The method that each other is tested against.
        **options: As for `compare`.

    Returns:
        The results or, from a dry run, a table of the `cells` and an estimate in `seconds`.
    """
    from rteach.sweeps.dry_run import estimate
    from rteach.sweeps.sweep import Sweep

    session = _session(**options)
    overrides = {"domains": domains, "methods": methods, "seeds": seeds}
    with (
        session.as_driver(),
        Sweep.opened(Path(file), out, shard, session.ray, **overrides) as opened,
    ):
        if against is not None:
            known("method", against, [entry for entry, _ in opened.candidates()])
        if dry_run:
            return estimate(opened)
        with opened.ran(session, tune_only):
            return cast("SweepResults", report(opened.folder.path, against=against))


def load(
    *runs: Location, against: str | None = None, names: Sequence[str] = ()
) -> "Results | SweepResults":
    """Read results, and write nothing.

    Args:
        *runs: Folders of runs with the same domain and student, or of a sweep or its shards.
        against: The method that each other is tested against.
        names: One for each run, for tables and legends, in place of any that it has.

    Returns:
        Their results, side by side. A method made alike in several gets the union of their seeds.
    """
    from rteach.reporting import sweeps
    from rteach.reporting.runs import read
    from rteach.storage.sweep_folder import SweepFolder

    if not runs:
        raise UsageError("no run given; name at least one run folder")
    paths = [Path(run) for run in runs]
    members = [SweepFolder(path).members() for path in paths]
    if not all(members):
        return read([_single_run(path) for path in paths], paths[0], names).compared_with(against)
    if names:
        raise UsageError("a sweep's rows take their names from its file; leave the names out")
    shards = [shard for each in members for shard in each]
    return sweeps.read(shards, paths[0]).compared_with(against)


def report(
    *runs: Location,
    out: Location | None = None,
    against: str | None = None,
    names: Sequence[str] = (),
) -> "Results | SweepResults":
    """Write a report: `seeds.csv`, tables, figures and one page with them all.

    Args:
        *runs: As for `load`.
        out: By default the run's own folder or, for several, a new one under `runs/`.
        against: The method that each other is tested against.
        names: One for each run, for tables and legends.

    Returns:
        The results, whose `path` is the report's folder.
    """
    from rteach.reporting.report import write
    from rteach.storage.folder import RunFolder, numbered
    from rteach.storage.sweep_folder import SweepFolder

    results = load(*runs, against=against, names=names)
    is_own = len(runs) == 1 and (out is None or Path(out).resolve() == results.path.resolve())
    if out is not None:
        path = Path(out)
        if (RunFolder(path).exists() or SweepFolder(path).exists()) and not is_own:
            raise UsageError(f"{path} holds a run with its own report; choose another with --out")
        results = replace(results, path=path)
    elif len(runs) > 1:
        results = replace(results, path=next(p for p in numbered("report") if not p.exists()))
    write(results, is_own)
    return results


def plot(
    results: "Results | SweepResults", axes: "Axes", methods: str | Sequence[str] | None = None
) -> None:
    """Draw the students' learning curves on your own Matplotlib axes, labelled for a legend.

    Args:
        results: Of a run, or of a sweep with one problem.
        axes: Where to draw each method's mean over seeds, with its 95% interval.
        methods: Those to draw, by default all.
    """
    from rteach.reporting.figures import draw_students
    from rteach.reporting.sweeps import SweepResults

    if isinstance(results, SweepResults):
        if len(results.problems) != 1:
            raise UsageError(f"give one of the sweep's `problems`: {list(results.problems)}")
        (results,) = results.problems.values()
    names = split_names(methods or results.methods)
    draw_students(axes, results, [known("method", name, results.methods) for name in names])


def check(
    domain: "Given",
    settings: Mapping[str, SettingValue] | None = None,
    *,
    methods: "GivenMethods | None" = None,
) -> "pd.DataFrame":
    """Look for the usual mistakes in a domain and its methods. Those that stop a run are raised.

    Args:
        domain: As for `compare`.
        settings: As for `compare`.
        methods: As for `compare`. By default, every built-in one that suits the domain.

    Returns:
        A row for each `check`, with its `verdict` (ok, doubt or fault) and `detail`.
    """
    import pandas as pd

    from rteach.execution.rehearsal import findings

    _session()
    return pd.DataFrame(findings(domain, methods, settings or {}))


def load_teacher(
    run: Location,
    method: str | None = None,
    seed: int | None = None,
    *,
    domain: "Given | None" = None,
    methods: "GivenMethods | None" = None,
) -> "Advisor":
    """Load a saved teacher, to advise any training loop.

    Args:
        run: The folder of the run that trained it.
        method: Its name in the run. By default `pe-actions`, or else the first that learns.
        seed: By default, the one that did best on its validation students.
        domain: Your own domain again, if the teacher needs its units or its codebooks.
        methods: Your own method again, if the teacher is of one.

    Returns:
        The teacher, which takes and gives NumPy values.
    """
    from rteach.advice.making import saved

    return saved(_single_run(run), method, seed, domain, methods)


def explain(
    run: Location,
    method: str | None = None,
    seed: int | None = None,
    *,
    student: int = 0,
    domain: "Given | None" = None,
    methods: "GivenMethods | None" = None,
    settings: Mapping[str, SettingValue] | None = None,
) -> "Explanation":
    """Have a saved teacher teach one new student, and see what it makes of it at each step.

    Args:
        run: The folder of the run that trained it, by any version of rteach.
        method: Its name in the run. By default, the first that learns.
        seed: By default, the one that did best on its validation students.
        student: Each number gives another student.
        domain: As for `evaluate`.
        methods: As for `evaluate`.
        settings: As for `evaluate`.

    Returns:
        The teacher's values and embedding, and the student's score on every task.
    """
    from rteach.advice.explanation import explanation

    _session()
    return explanation(_single_run(run), method, seed, student, domain, methods, settings or {})


def available(
    domain: "Given | None" = None, methods: "GivenMethods | None" = None
) -> "pd.DataFrame":
    """List what can be asked for.

    Args:
        domain: If given, list the keys of its settings, with their values under each recipe.
        methods: With a domain, list the keys of these methods, in place of the usual ones.

    Returns:
        A row for each key or, with no domain, for each domain, method and recipe.
    """
    from rteach import catalogue

    if domain is None and methods:
        raise UsageError("a method's settings depend on the domain; name one too")
    return catalogue.names() if domain is None else catalogue.keys(domain, methods)


def _as_asked(
    plan: "Plan", settings: Mapping[str, SettingValue] | None, against: str | None, name: str | None
) -> "Plan":
    """Refuse now what would have no effect, or would stop the report after the whole run."""
    plan.refuse_unused(settings or {})
    if against is not None:
        known("method", against, [each.title for each in plan.methods.values()])
    return replace(plan, name=name)


def _single_run(run: Location) -> Path:
    from rteach.storage.sweep_folder import SweepFolder

    if SweepFolder(path := Path(run)).members():
        raise UsageError(f"{path} is a sweep, not one run; give a folder under its cells/")
    return path


def _session(
    progress: bool = True,
    ray: str | None = None,
    checkpoint_seconds: float = CHECKPOINT_SECONDS,
    tensorboard: bool = False,
    callback: "Callback | None" = None,
) -> "Session":
    from rteach.execution.compiling import keep_compilations
    from rteach.execution.session import Session

    keep_compilations()
    return Session(progress, ray, checkpoint_seconds, tensorboard, callback)
