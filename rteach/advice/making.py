"""Making an advisor of a rule, a shipped teacher or a saved one."""

from collections.abc import Mapping
from operator import index
from pathlib import Path

from rteach.advice.advisor import Advisor
from rteach.advice.boxes import BoxAdvisor
from rteach.advice.methods import MethodAdvisor, stand_in
from rteach.advice.reported import Reported
from rteach.advice.step_sizes import StepSizeAdvisor
from rteach.aliases import SettingValue
from rteach.batching import take
from rteach.config.evaluation import evaluation_plan
from rteach.config.methods import METHODS
from rteach.config.naming import GivenMethod, GivenMethods, named_methods
from rteach.domains import loading
from rteach.domains.checks import MOST_ACTIONS
from rteach.errors import UsageError, known
from rteach.mdp.trials import TaskObserver
from rteach.storage.folder import RunFolder
from rteach.storage.weights import SavedTeachers
from rteach.teachers.samplers.alp_gmm import ALPSettings
from rteach.teachers.settings import TeacherSettings


def pretrained(name: str, actions: int | None = None, target: int | None = None) -> Advisor:
    """Load a teacher that comes with rteach. It needs no training, tuning or network.

    Args:
        name: `"tasks"`, whose `advise` takes `scores` and, if you have them, `success` and
            `descriptions`; or `"step-size"`, whose `step_size` takes losses or logits.
        actions: For `"tasks"`, as for `advisor`.
        target: Likewise.

    Returns:
        The teacher.

    Examples:
        >>> import rteach
        >>> teacher = rteach.pretrained("tasks")
        >>> report = {"scores": [0.9, 0.3, 0.0, 0.0], "success": [1.0, 0.3, 0.0, 0.0]}
        >>> [teacher.advise(**report) for _ in range(3)]  # the target once, and then the frontier
        [3, 1, 1]
    """
    if known("shipped teacher", name, ("tasks", "step-size")) == "tasks":
        return advisor("pretrained", actions, target)
    if actions is not None or target is not None:
        raise UsageError("the step-size teacher has actions of its own; leave out those arguments")
    return StepSizeAdvisor()


def advisor(
    method: GivenMethod,
    actions: int | None = None,
    target: int | None = None,
    *,
    seed: int = 0,
    settings: Mapping[str, SettingValue] | None = None,
) -> Advisor:
    """Have a method that needs no training steer a loop of your own.

    Args:
        method: A name, `"file.py:name"`, a `Method`, or a function that gives one.
        actions: How many tasks it may pick from. By default, all that you report on. Give one fewer
            if the last is validation data. For `alp-gmm`, the dimensions of its unit box.
        target: The index of the task that counts. By default it is the last that you report on.
        seed: For its random choices.
        settings: Changes to the method's own, as `{"power": 10}`.

    Returns:
        The teacher.

    Examples:
        >>> import rteach
        >>> rteach.advisor("learnability").advise(success=[1.0, 0.5, 0.0])
        1
    """
    if actions is not None and not 1 <= index(actions) <= MOST_ACTIONS:
        raise UsageError(f"there are {actions} actions; give 1 to {MOST_ACTIONS:,}")
    if not 0 <= index(seed) < 2**31:
        raise UsageError(f"the seed is {seed}; give 0 to {2**31 - 1:,}")
    source = loading.load(stand_in(1, 0))
    named, *others = named_methods([method], source).values()
    if others:
        raise UsageError("give one method")
    if named.learns:
        raise UsageError(f"{named.title} has to learn first; use `compare`, then `load_teacher`")
    if named.method.tasks == "box":
        if actions is None:
            raise UsageError("alp-gmm needs the dimensions of its box; give them as `actions`")
        return BoxAdvisor(actions, ALPSettings().updated(named.id, settings or {}), seed)
    if (needs := named.method.observer.needs) and not stand_in(1, 0).offers(needs):
        raise UsageError(f"{named.title} needs a domain's `{needs}`, so it cannot advise a loop")
    own = named.settings.updated(named.id, settings or {})
    return MethodAdvisor(named.id, named.method, own, seed, shape=(actions, target))


def saved(
    run: Path,
    method: str | None,
    seed: int | None,
    domain: loading.Given | None,
    methods: GivenMethods | None,
) -> Advisor:
    folder = RunFolder(run)
    manifest = folder.manifest()
    name = manifest.learned(method or ("pe-actions" if "pe-actions" in manifest.methods else None))
    teachers, facts, kind = SavedTeachers(folder, name), manifest.process, manifest.kind(name)
    seed = teachers.best_seed() if seed is None else seed
    teachers.require([seed])
    weights = take(teachers.load([seed]).weights, 0)
    process = Reported(
        tuple(facts.actions), facts.target, facts.iterations, facts.threshold, graduates=False
    )
    is_embedder = kind in ("pe-actions", "pe-values")
    if kind in ("narvekar", "task-scores") or (is_embedder and not facts.coded):
        settings = TeacherSettings.model_validate(manifest.methods[name])
        return MethodAdvisor(name, METHODS[kind], settings, seed, process, weights)

    # The others read scores in the domain's units, or codes in its codebooks.
    plan = evaluation_plan(manifest.only(name), domain, {}, methods)
    named, own = plan.methods[name], plan.teaching_loop(name).mdp
    by_task, books = isinstance(own.observer, TaskObserver), own.observer.codebooks(own.process)
    process = process.replace(
        score_range=own.process.score_range, books=books, behaves_by_task=by_task
    )
    return MethodAdvisor(name, named.method, named.settings, seed, process, weights)
