"""Running a plan's unfinished seeds on every core or device, into its folder."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from threading import Event, Lock
from typing import Any

import jax
import numpy as np
from rich.console import Console

from rteach.batching import on_cpu
from rteach.folder import Arrays, RunFolder
from rteach.methods import METHODS
from rteach.run import devices, weights
from rteach.run.devices import Placement
from rteach.run.job import Block, Job, Trained
from rteach.run.plan import Plan
from rteach.run.progress import Progress

_FILES_PER_METHOD = 32  # for teachers that do not learn, whose seeds are cheap
_MOST_BLOCKS_PER_FILE = 256


@dataclass(frozen=True)
class Work:
    """A method's part of a plan, known to be possible."""

    method: str
    job: Job
    fit: int  # seeds that one device has the memory for
    saved: weights.SavedTeachers | None


def prepare(plan: Plan, trained_in: RunFolder | None = None) -> list[Work]:
    """Check, without compiling, that every method can run."""
    works = []
    for method, settings in plan.teachers.items():
        classroom = METHODS[method].build(plan.process, settings)
        trains = settings is not None and trained_in is None
        job = Job(classroom, settings, plan.settings["evaluation"].students, trains)
        saved = None
        if settings and trained_in:
            saved = weights.SavedTeachers(trained_in, method, job.weight_shapes)
        works.append(Work(method, job, devices.seeds_that_fit(job.seed_bytes(), method), saved))
    return works


class Runner:
    def __init__(self, works: Sequence[Work], seeds: range, folder: RunFolder) -> None:
        self._folder, self._stopping, self._disk = folder, Event(), Lock()
        missing = {work.method: sorted(set(seeds) - folder.finished(work.method)) for work in works}
        self._seeds = {method: seeds for method, seeds in missing.items() if seeds}
        self._works = [work for work in works if work.method in self._seeds]
        self._placements = {
            work.method: Placement.choose(len(self._seeds[work.method]), work.fit)
            for work in self._works
        }
        threads = -(-devices.cores() // jax.local_device_count()) if on_cpu() else 1
        self._workers = min([threads, *(work.fit for work in self._works)])

    def run(self, console: Console) -> None:
        counts = {method: len(seeds) for method, seeds in self._seeds.items()}
        with Progress(console, counts, self._workers) as progress:
            compilations = [
                compile_
                for work in self._works
                for compile_ in work.job.compilations(self._placements[work.method]).values()
            ]
            self._in_threads(compilations, devices.cores())
            progress.compiled()
            self._in_threads(self._tasks(progress), self._workers)

    def _tasks(self, progress: Progress) -> Iterator[Callable[[], None]]:
        """Each method's first part comes first, so that all are timed early; cheap ones end."""

        def parts(work: Work) -> Iterator[Callable[[], None]]:
            seeds, width = self._seeds[work.method], self._placements[work.method].width
            blocks = 1 if work.job.trains else len(seeds) // (_FILES_PER_METHOD * width)
            for part in _batches(seeds, width * min(max(1, blocks), _MOST_BLOCKS_PER_FILE)):
                yield partial(self._run_part, work, part, progress)

        queues = [parts(work) for work in sorted(self._works, key=lambda work: not work.job.trains)]
        return chain([next(queue) for queue in reversed(queues)], *queues)

    def _run_part(self, work: Work, seeds: Sequence[int], progress: Progress) -> None:
        """Run the seeds of one file of results."""
        placement, results = self._placements[work.method], []
        for block_seeds in _batches(seeds, placement.width):
            self._check_running()
            block = Block(work.job, placement, block_seeds)
            report = self._reporter(work.method, block.count, progress)
            results.append(block.test(self._teachers(work, block, block_seeds, report)))
            report(1)
        self._folder.write_results(work.method, _joined(results))

    def _teachers(
        self, work: Work, block: Block, seeds: Sequence[int], report: Callable[[float], None]
    ) -> Trained:
        if work.saved:
            with self._disk:
                return work.saved.load(seeds)
        if not work.job.trains:
            return Trained(None, {})
        training = block.start()
        while (share := block.share_done(training)) < 1:
            report(share)
            self._check_running()
            training = block.advance(training)
        trained = block.trained(training)
        with self._disk:
            weights.save(self._folder.teachers(work.method, seeds), trained.weights)
        return trained

    def _check_running(self) -> None:
        if self._stopping.is_set():
            raise CancelledError

    def _reporter(self, method: str, seeds: int, progress: Progress) -> Callable[[float], None]:
        """A function to tell a block's share done."""
        last_share, last_time = 0.0, time.monotonic()

        def report(share: float) -> None:
            nonlocal last_share, last_time
            now = time.monotonic()
            progress.add(method, seeds * (share - last_share), now - last_time)
            last_share, last_time = share, now

        return report

    def _in_threads(self, tasks: Iterable[Callable[[], Any]], workers: int) -> None:
        """Tasks are drawn only as workers fall free. An error or Ctrl-C stops the rest."""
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


def _batches(items: Sequence[int], size: int) -> Iterator[Sequence[int]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _joined(results: Sequence[Arrays]) -> Arrays:
    return {name: np.concatenate([each[name] for each in results]) for name in results[0]}
