"""Running batches on a Ray cluster, in one long-lived actor for each GPU, or else for each CPU."""

import logging
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import Any, override

import jax
import ray
from ray.exceptions import RayActorError, RayError

from rteach.config.plan import comparison_plan, versions
from rteach.domains.loading import Source
from rteach.errors import UsageError
from rteach.execution.batch import BatchShape, SeedBatch
from rteach.execution.compiling import keep_compilations
from rteach.execution.executor import (
    POLL_SECONDS,
    Executor,
    SharedLimit,
    Stopped,
    Stopping,
    Worker,
    WorkerLost,
    memory_limit,
)
from rteach.execution.machine import Machine
from rteach.execution.programs import MethodPrograms
from rteach.execution.ray_isolation import isolated
from rteach.importing import file_of, with_file
from rteach.storage.manifest import Manifest, flat

_PATIENCE = 25  # seconds that a worker gets to answer, after a signal


class _Actor:
    """JAX keeps the first GPU that its process sees. An actor, unlike a task, keeps its GPU too."""

    _batch: SeedBatch | None = None

    def greet(self, drivers: dict[str, str]) -> tuple[str, Machine]:
        if drivers != versions():
            raise UsageError(f"it has {versions()} and the driver has {drivers}; install the same")
        keep_compilations()
        return ray.get_runtime_context().get_node_id(), Machine.here()

    def compile(self, shape: BatchShape, patience: float) -> int | None:
        return shape.device_bytes(patience)

    def hold(self, shape: BatchShape | None) -> None:
        self._batch = shape and SeedBatch(shape)

    def call(self, method: str, *arguments: Any) -> Any:
        return getattr(self._batch, method)(*arguments)


class _RemoteBatch:
    """Has the methods of the `SeedBatch` in an actor."""

    def __init__(self, call: Callable) -> None:
        self._call = call

    def __getattr__(self, method: str) -> Callable:
        return partial(self._call, "call", method)


class _RayWorker(Worker):
    def __init__(self, actor: Any, memory: SharedLimit[float], stopping: Stopping) -> None:
        super().__init__(memory)
        self._actor, self._stopping = actor, stopping

    @override
    def compile(self, shape: BatchShape, patience: float) -> int | None:
        return self._call("compile", shape, patience)

    @override
    @contextmanager
    def batch(self, shape: BatchShape) -> Iterator[Any]:
        self._call("hold", shape)
        try:
            yield _RemoteBatch(self._call)
        finally:
            self._actor.hold.remote(None)

    def _call(self, method: str, *arguments: Any) -> Any:
        promise, patience = getattr(self._actor, method).remote(*arguments), _PATIENCE
        while not ray.wait([promise], timeout=1)[0]:
            if self._stopping() and (patience := patience - 1) <= 0:
                raise Stopped
        return _result(promise)


class RayExecutor(Executor):
    """Checkpoints and results travel through Ray, so only the driver needs the run's folder."""

    def __init__(self) -> None:
        resources = ray.cluster_resources()
        gpus = int(resources.get("GPU", 0))
        self.workers = gpus or int(resources.get("CPU", 0))
        if not self.workers:
            raise UsageError("the Ray cluster has no CPU to give; add a worker node")
        self._actor_class = ray.remote(num_cpus=0 if gpus else 1, num_gpus=min(1, gpus))(_Actor)
        self._idle: dict[Any, Any] = {}  # actors, by the promise of their greeting
        self._actors: list[Any] = []
        self._memories: dict[str, SharedLimit[float]] = {}  # by node
        self._lock = Lock()
        for _ in range(self.workers):
            self._add_actor()
        try:
            _, self.machine = _result(ray.wait(list(self._idle))[0][0])
        except WorkerLost as loss:
            raise UsageError(f"a Ray worker failed to start: {loss}") from loss
        order = cache(partial(_order, self.machine.platform))
        ray.util.register_serializer(MethodPrograms, serializer=order, deserializer=_rebuilt)

    def __str__(self) -> str:
        return f"{self.workers} Ray workers ({self.machine.kind})"

    @override
    @contextmanager
    def worker(self, shape: BatchShape, stopping: Stopping) -> Iterator[Worker]:
        """Wait for an actor that is idle and alive. One that dies is asked for again."""
        greeting, actor = self._take_idle(stopping)
        try:
            node, machine = _result(greeting)
            memory = self._memories.setdefault(node, memory_limit(machine))
            yield _RayWorker(actor, memory, stopping)
        except WorkerLost:
            self._add_actor()
            raise
        with self._lock:
            self._idle[greeting] = actor

    def close(self) -> None:
        ray.util.deregister_serializer(MethodPrograms)
        for actor in self._actors:
            ray.kill(actor)

    def _add_actor(self) -> None:
        actor: Any = self._actor_class.remote()
        with self._lock:
            self._actors.append(actor)
            self._idle[actor.greet.remote(versions())] = actor

    def _take_idle(self, stopping: Stopping) -> tuple[Any, Any]:
        while not stopping():
            with self._lock:
                if self._idle and (ready := ray.wait(list(self._idle), timeout=0)[0]):
                    return ready[0], self._idle.pop(ready[0])
            time.sleep(POLL_SECONDS)
        raise Stopped


@contextmanager
def open_ray_executor(address: str, sources: Sequence[Source]) -> Iterator[Executor]:
    if unnamed := [source.name for source in sources if source.reference is None]:
        raise UsageError(f"Ray cannot send {unnamed[0]}; name the domain as file.py:name")
    with ExitStack() as stack:
        if not ray.is_initialized():
            files = [str(file) for source in sources for file in _own_files(source)]
            options = stack.enter_context(isolated()) if address == "local" else {}
            environment = {"py_modules": sorted(set(files))} if files else None
            try:
                with warnings.catch_warnings():  # JAX warns of any fork, but Ray's go on to exec.
                    warnings.filterwarnings("ignore", "os.fork")
                    ray.init(
                        address, runtime_env=environment, logging_level=logging.ERROR, **options
                    )
            except (ConnectionError, ValueError) as error:
                raise UsageError(f"there is no Ray cluster at {address} ({error})") from error
            stack.callback(ray.shutdown)
        yield stack.enter_context(closing(RayExecutor()))


def _result(promise: Any) -> Any:
    try:
        return ray.get(promise)
    except RayError as error:
        cause = str(getattr(error, "cause", None) or error).strip().splitlines()[0]
        if isinstance(error, RayActorError | ray.exceptions.OutOfMemoryError):
            raise WorkerLost(cause) from error
        raise UsageError(f"a Ray worker failed: {cause}") from error


def _own_files(source: Source) -> list[Path]:
    """A user's file, and those beside it that have been imported."""
    if not (file := file_of(source.reference or "")):
        return []
    imported = (vars(module).get("__file__") for module in list(sys.modules.values()) if module)
    return [
        each for each in map(Path, filter(None, imported)) if each.parent == file.resolve().parent
    ]


def _order(platform: str, programs: MethodPrograms) -> tuple[str, str, str]:
    """The domain, the manifest and the method: all that a worker needs to build the programs."""
    source = programs.plan.source
    assert source.reference
    domain = with_file(source.reference, lambda file: file.stem)
    with jax.default_device("cpu"):  # Each of the driver's threads has its own default.
        return domain, programs.plan.manifest(platform).model_dump_json(), programs.method


@lru_cache(maxsize=1024)
def _rebuilt(order: tuple[str, str, str]) -> MethodPrograms:
    domain, manifest, method = order
    run = Manifest.model_validate_json(manifest)
    settings = flat({**run.settings, **run.rules, "teacher": run.methods[method] or {}})
    plan = comparison_plan(domain, method, recipe=run.recipe, settings=settings)
    return MethodPrograms(replace(plan, trained_in=run.trained_in), method)
