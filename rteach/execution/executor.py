"""Where batches run. By default, that is in threads of this process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Condition
from typing import Any

from rteach.execution.batch import BatchShape, SeedBatch
from rteach.execution.compiling import LOADED_PROGRAMS, Program
from rteach.execution.machine import Machine
from rteach.execution.pending import SeedQueue

POLL_SECONDS = 0.1

type Stopping = Callable[[], bool]


class Stopped(Exception):
    """The run was stopped while this waited, so there is nothing new to save."""


class WorkerLost(Exception):
    """A worker died. Its seeds can go on elsewhere."""


class SharedLimit[Claim]:
    """Lets threads in while all their claims fit together. One that is alone always enters."""

    def __init__(self, fit: Callable[[list[Claim]], bool]) -> None:
        self._fit, self._changed = fit, Condition()
        self._claims: list[Claim] = []

    @contextmanager
    def held(self, claim: Claim) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._claims or self._fit([*self._claims, claim]))
            self._claims.append(claim)
        try:
            yield
        finally:
            with self._changed:
                self._claims.remove(claim)
                self._changed.notify_all()


def memory_limit(machine: Machine) -> SharedLimit[float]:
    return SharedLimit(lambda claims: sum(claims) <= machine.host_memory)


class Worker:
    """Runs one batch at a time."""

    def __init__(self, memory: SharedLimit[float]) -> None:
        self.memory = memory
        """Its host's, which it may share with other workers."""

    def compile(self, shape: BatchShape, patience: float) -> int | None:
        """As `BatchShape.device_bytes`. Compiling goes on in the background."""
        return shape.device_bytes(patience)

    @contextmanager
    def batch(self, shape: BatchShape) -> Iterator[Any]:
        """A `SeedBatch`, or something with the same methods."""
        yield SeedBatch(shape)


class Executor:
    def __init__(self) -> None:
        self.machine = Machine.here()
        self.workers = self.machine.workers
        self._worker = Worker(memory_limit(self.machine))
        self._loaded = SharedLimit[set[Program]](
            lambda claims: len(set().union(*claims)) <= LOADED_PROGRAMS
        )

    def __str__(self) -> str:
        return str(self.machine)

    @contextmanager
    def worker(self, shape: BatchShape, stopping: Stopping) -> Iterator[Worker]:
        """Wait for a worker. Here, that means until other batches leave room for its programs."""
        with self._loaded.held(set(shape.programs.by_name.values())):
            yield self._worker


def fitted_shape(
    worker: Worker, queue: SeedQueue, machine: Machine, stopping: Stopping
) -> tuple[BatchShape, float]:
    """Compile the widest batch that fits. Return its shape, and the bytes it needs on the host.

    The first try counts only the seeds' states. XLA then says what the programs add, and if that
    is too much, a narrower batch is compiled.
    """
    state = queue.programs.seed_bytes
    while not stopping():
        shape = queue.shape()
        if (size := worker.compile(shape, POLL_SECONDS)) is not None:
            fit = machine.seeds_that_fit(state, size / shape.per_device, queue.label)
            if shape.per_device <= fit:
                return shape, machine.host_bytes(state * shape.per_device, size)
            queue.fit = min(queue.fit, fit)
    raise Stopped
