"""Running unfinished seeds on a crew, and saving them as they go."""

import signal
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from threading import Event, Lock, current_thread, main_thread
from typing import Any

import jax
from rich.console import Console

from rteach.folder import Arrays
from rteach.run import tracking, weights
from rteach.run.block import Snapshot
from rteach.run.crew import Crew
from rteach.run.progress import Progress
from rteach.run.stint import Finished, Stint, Tick
from rteach.run.work import Work


@dataclass
class Runner:
    crew: Crew
    console: Console
    checkpoint_seconds: float
    callbacks: Sequence[tracking.Callback] = ()
    _stopping: Event = field(default_factory=Event)
    _tracking: Any = field(default_factory=Lock)

    def run(self, works: Sequence[Work]) -> None:
        if waiting := [work for work in works if work.seeds]:
            counts: Counter[str] = Counter()
            for work in waiting:
                counts[work.label] += len(work.seeds)
            workers = self.crew.workers_for(min(work.fit for work in waiting))
            with Progress(self.console, counts, workers) as progress, _sigterm_as_exit():
                self._in_threads(self._tasks(waiting, workers, progress), workers)
        for work in works:
            work.checkpoints.clear()

    def _tasks(self, works: list[Work], workers: int, progress: Progress) -> Iterator[Callable]:
        """Each label's first part comes first, so that all are timed early; cheap ones end."""

        def tasks(work: Work) -> Iterator[Callable]:
            run = partial(self._run_part, work, work.per_device(workers), progress)
            return (partial(run, part) for part in work.parts(workers))

        works = sorted(works, key=lambda work: not work.job.trains)
        queues = [tasks(work) for work in works]
        firsts = {work.label: queue for work, queue in zip(works[::-1], queues[::-1], strict=True)}
        return chain(map(next, firsts.values()), *queues)

    def _run_part(self, work: Work, per_device: int, progress: Progress, seeds: list[int]) -> None:
        job, saved_at, reported = work.job, time.monotonic(), 0.0
        snapshots: Sequence[Snapshot] = ()
        unsaved: Snapshot | None = None
        if job.trains:
            shapes = [leaf.shape for leaf in jax.tree.leaves(job.training_shapes)]
            snapshots = work.checkpoints.load(seeds, shapes)

        def tell(tick: Tick) -> None:
            nonlocal reported
            gained = tick.seeds - (reported if tick.seconds is None else 0)
            reported += gained
            progress.add(work.label, gained, tick.seconds)
            if tick.metrics:
                self._track(work, tick.metrics)

        while seeds and not self._stopping.is_set():
            teachers = work.saved.load(seeds) if work.saved else None
            seconds = min(self.checkpoint_seconds, self.crew.longest_stint)
            stint = Stint(seeds, per_device, seconds, snapshots, teachers, bool(self.callbacks))
            outcome = self.crew.work(job, stint, tell, self._stopping.is_set)
            del stint  # or its snapshots would stay in memory while the next is saved
            if isinstance(outcome, Finished):
                self._finish(work, outcome)
                seeds = seeds[len(outcome.results["seed"]) :]
            elif outcome:
                snapshots, unsaved = [outcome], outcome
                if time.monotonic() - saved_at >= self.checkpoint_seconds:
                    work.checkpoints.save(outcome)
                    saved_at, unsaved = time.monotonic(), None
        if seeds and unsaved:
            work.checkpoints.save(unsaved)

    def _finish(self, work: Work, finished: Finished) -> None:
        """The results go last: they are what marks a seed as finished."""
        method, seeds = work.job.method, finished.results["seed"]
        if finished.weights is not None:
            weights.save(work.folder.teachers(method, seeds), finished.weights)
        work.folder.write_results(method, finished.results)
        work.checkpoints.discard(seeds.tolist())
        self._track(work, tracking.of_results(finished.results))

    def _track(self, work: Work, columns: Arrays) -> None:
        for callback in self.callbacks:
            with self._tracking:
                for metrics in tracking.by_seed(work.folder.path, work.job.method, columns):
                    callback(metrics)

    def _in_threads(self, tasks: Iterable[Callable[[], Any]], workers: int) -> None:
        """Tasks are drawn only as workers fall free. After an error or Ctrl-C, the rest save."""
        waiting = iter(tasks)
        with ThreadPoolExecutor(workers) as pool:
            try:
                running: set[Future] = set(map(pool.submit, islice(waiting, workers)))
                while running:
                    done, running = wait(running, return_when=FIRST_COMPLETED)
                    for future in done:
                        future.result()
                    running.update(map(pool.submit, islice(waiting, len(done))))
            except BaseException:
                self._stopping.set()
                raise


@contextmanager
def _sigterm_as_exit() -> Iterator[None]:
    def leave(number: int, frame: Any) -> None:
        raise SystemExit(128 + number)

    if current_thread() is not main_thread():
        yield
        return
    usual = signal.signal(signal.SIGTERM, leave)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, usual or signal.SIG_DFL)
