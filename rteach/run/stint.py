"""A stint: work on some seeds until they finish or it is time to save. It touches no disk."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from typing import Any, NamedTuple

import jax
import numpy as np

from rteach.folder import Arrays
from rteach.run.block import Block, Snapshot, Trained
from rteach.run.job import Job


class Stint(NamedTuple):
    seeds: Sequence[int]
    per_device: int
    seconds: float
    snapshots: Sequence[Snapshot] = ()  # to train on from
    teachers: Trained | None = None  # to test, if they were trained in another run
    is_tracked: bool = False  # its ticks carry metrics


class Finished(NamedTuple):
    """The first of a stint's seeds, or all of them."""

    results: Arrays
    weights: Any = None


class Tick(NamedTuple):
    """Some work was done: `seeds` seeds' worth. It took no `seconds` if it was only restored."""

    seeds: float
    seconds: float | None
    metrics: Arrays | None = None


Outcome = Finished | Snapshot | None
_LOOK_UP_SECONDS = 0.1


def work(job: Job, stint: Stint, tell: Callable[[Tick], None], stop: Callable[[], bool]) -> Outcome:
    """Unless stopped while compiling, it does at least one round or one block."""
    width = stint.per_device * jax.local_device_count()
    block = Block(job, stint.per_device, stint.seeds[:width])
    while wait(block.compilations.values(), _LOOK_UP_SECONDS).not_done:
        if stop():
            return None
    deadline = time.monotonic() + stint.seconds

    def is_over() -> bool:
        return stop() or time.monotonic() >= deadline

    if job.trains:
        return _train(block, stint, tell, is_over)
    results = []
    for first in range(0, len(stint.seeds), width):
        began, seeds = time.monotonic(), stint.seeds[first : first + width]
        results.append(Block(job, stint.per_device, seeds).test(stint.teachers))
        tell(Tick(len(seeds), time.monotonic() - began))
        if is_over():
            break
    return Finished({name: np.concatenate([each[name] for each in results]) for name in results[0]})


def _train(block: Block, stint: Stint, tell: Callable, is_over: Callable[[], bool]) -> Outcome:
    training = block.start(stint.snapshots)
    share = block.share_done(training)
    tell(Tick(block.count * share, None))
    while share < 1:
        began, training = time.monotonic(), block.advance(training)
        before, share = share, block.share_done(training)
        metrics = block.metrics(training) if stint.is_tracked else None
        tell(Tick(block.count * (share - before), time.monotonic() - began, metrics))
        if share < 1 and is_over():
            return block.snapshot(training)
    began, trained = time.monotonic(), block.trained(training)
    results = block.test(trained)
    tell(Tick(0, time.monotonic() - began))
    return Finished(results, trained.weights)
