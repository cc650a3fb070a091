"""A crew on a Ray cluster."""

import logging
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rteach.domains.loading import Source
from rteach.errors import UsageError
from rteach.importing import file_of, with_file
from rteach.manifest import Manifest, flat
from rteach.run import programs, stint
from rteach.run.crew import Crew
from rteach.run.job import Job
from rteach.run.machine import Machine
from rteach.run.plan import comparison_plan, versions
from rteach.run.ray_isolation import isolated
from rteach.run.stint import Outcome, Stint, Tick

_RAY_STINT_SECONDS = 15.0  # what a lost worker loses
_PATIENCE = 25  # seconds, after Ctrl-C
_RAY_RETRIES = 20

Order = tuple[str, str, str]  # the domain, the manifest and the method: all that defines a job


class RayCrew(Crew):
    """State and results travel through Ray, so only the driver needs the run's folder."""

    longest_stint = _RAY_STINT_SECONDS

    def __init__(self, ray: Any) -> None:
        resources = ray.cluster_resources()
        gpus = int(resources.get("GPU", 0))
        # Workers are reused, even on GPUs, so that each compiles once.
        options = {"num_cpus": 1, "num_gpus": min(1, gpus), "max_calls": 0}
        self._ray, task = ray, ray.remote(max_retries=_RAY_RETRIES, **options)
        self._work, self._measure = task(_work_remotely), task(_seed_bytes)
        self._sizes: dict[Order, int] = {}
        self.workers = gpus or int(resources.get("CPU", 0))
        if not self.workers:
            raise UsageError("the Ray cluster has no CPU to give; add a worker node")
        self.machine = self._get(task(_machine).remote(versions()))

    def __str__(self) -> str:
        return f"{self.workers} Ray workers ({self.machine.kind})"

    def seed_bytes(self, job: Job) -> int:
        """Programs differ with the platform, and the workers' may not be the driver's."""
        if (order := _order(job, self.machine.platform)) not in self._sizes:
            self._sizes[order] = self._get(self._measure.remote(*order))
        return self._sizes[order]

    def workers_for(self, fit: int) -> int:
        return self.workers

    def work(self, job: Job, request: Stint, tell: Callable, stop: Callable[[], bool]) -> Outcome:
        options = {"memory": self.seed_bytes(job)} if self.machine.platform == "cpu" else {}
        promise, patience = (
            self._work.options(**options).remote(*_order(job, self.machine.platform), request),
            _PATIENCE,
        )
        while not self._ray.wait([promise], timeout=1)[0]:
            # A task that is compiling, or has no node to run on, has nothing to save.
            if stop() and (patience := patience - 1) <= 0:
                self._ray.cancel(promise, force=True)
                return None
        outcome, ticks = self._get(promise)
        for tick in ticks:
            tell(tick)
        return outcome

    def _get(self, promise: Any) -> Any:
        try:
            return self._ray.get(promise)
        except self._ray.exceptions.RayError as error:
            cause = str(getattr(error, "cause", error)).strip().splitlines()[0]
            raise UsageError(f"a Ray worker failed: {cause}") from error


@contextmanager
def hired(address: str | None, sources: Sequence[Source]) -> Iterator[Crew]:
    if address is None:
        yield Crew()
        return
    if not find_spec("ray"):
        raise UsageError("--ray needs Ray; install it with `pip install ray`")
    if unnamed := [source.name for source in sources if source.reference is None]:
        raise UsageError(f"Ray cannot send {unnamed[0]}; name the domain as file.py:name")
    import ray

    with ExitStack() as stack:
        if not ray.is_initialized():
            files = [str(file) for source in sources for file in _own_files(source)]
            options = stack.enter_context(isolated()) if address in ("local", "") else {}
            environment = {"py_modules": sorted(set(files))} if files else None
            try:
                with warnings.catch_warnings():  # JAX warns of any fork, but Ray's go to exec
                    warnings.filterwarnings("ignore", "os.fork")
                    ray.init(
                        address, runtime_env=environment, logging_level=logging.ERROR, **options
                    )
            except (ConnectionError, ValueError) as error:
                raise UsageError(f"there is no Ray cluster at {address} ({error})") from error
            stack.callback(ray.shutdown)
        yield RayCrew(ray)


def _own_files(source: Source) -> list[Path]:
    """A user's file, and those beside it that have been imported."""
    if not (file := file_of(source.reference or "")):
        return []
    imported = (vars(module).get("__file__") for module in list(sys.modules.values()) if module)
    return [
        each for each in map(Path, filter(None, imported)) if each.parent == file.resolve().parent
    ]


def _order(job: Job, platform: str) -> Order:
    source = job.plan.source
    assert source.reference
    domain = with_file(source.reference, lambda file: file.stem)
    return domain, job.plan.manifest(platform).model_dump_json(), job.method


def _machine(drivers: dict[str, str]) -> Machine:
    _require_versions(drivers)
    return Machine.here()


def _require_versions(drivers: dict[str, str]) -> None:
    if drivers != versions():
        raise UsageError(f"it has {versions()} and the driver has {drivers}; install the same")


def _seed_bytes(domain: str, run: str, method: str) -> int:
    return _job(domain, run, method).seed_bytes


def _work_remotely(domain: str, run: str, method: str, request: Stint) -> tuple[Outcome, list]:
    ticks: list[Tick] = []
    return stint.work(_job(domain, run, method), request, ticks.append, lambda: False), ticks


@lru_cache(maxsize=16)
def _job(domain: str, manifest: str, method: str) -> Job:
    run = Manifest.model_validate_json(manifest)
    _require_versions(run.versions)
    programs.keep_compilations()
    settings = flat({**run.settings, **run.rules, "teacher": run.methods[method] or {}})
    plan = comparison_plan(domain, method, recipe=run.recipe, settings=settings)
    return Job(replace(plan, trained_in=run.trained_in), method)
