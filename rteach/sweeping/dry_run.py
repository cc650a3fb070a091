"""What a sweep would do, and what that would cost."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import timedelta

import jax
import numpy as np
import pandas as pd

from rteach.run.block import History, Trained
from rteach.run.stint import Finished, Stint, Tick
from rteach.run.work import Work
from rteach.sweeping.sweep import Sweep

_SAMPLE_SECONDS = 3.0


@dataclass(frozen=True)
class DryRun:
    cells: pd.DataFrame
    """A row for each cell: its place, the seeds that it lacks, and what one of them takes."""
    compilations: int
    """Distinct programs. Cells with the same `shape` share theirs."""
    seconds: float
    """For what is left, without compilation."""
    crew: str

    def __str__(self) -> str:
        return (
            f"Cells: {len(self.cells):,}. Compilations: {self.compilations}. After those, about "
            f"{timedelta(seconds=round(self.seconds))} on {self.crew}."
        )


def estimate(sweep: Sweep) -> DryRun:
    """Times come from a few seconds of the largest cell of each method in each domain."""
    candidates = list(sweep.candidates())
    works = {work.folder.path.name: work for work in sweep.reported(candidates)}
    tuning = {work.folder.path.name: len(work.seeds) for work in sweep.tuning()}
    by_size = sorted(works.values(), key=lambda work: sweep.crew.seed_bytes(work.job))
    samples = {_kind(work): work for work in by_size}
    with ThreadPoolExecutor(sweep.crew.workers_for(by_size[-1].fit)) as pool:
        speeds = pool.map(lambda work: _seconds_a_seed(work, sweep), samples.values())
        seconds = dict(zip(samples, speeds, strict=True))

    rows, shapes, total = [], Counter[tuple](), 0.0
    for problem, entries in sweep.index.problems.items():
        for entry, cells in entries.items():
            for cell in cells:
                work = works[cell.name]
                shape = tuple(work.job.programs.values())
                rows.append(
                    {
                        "problem": problem,
                        "method": entry,
                        "choices": cell.place,
                        "shape": shapes.setdefault(shape, len(shapes) + 1),
                        "tuning seeds": tuning.get(cell.name, 0),
                        "seeds if chosen": len(work.seeds),
                        "MB a seed": round(sweep.crew.seed_bytes(work.job) / 1e6, 1),
                        "seconds a seed": round(seconds[_kind(work)], 3),
                    }
                )
                total += seconds[_kind(work)] * tuning.get(cell.name, 0)
            total += seconds[_kind(work)] * min(len(works[cell.name].seeds) for cell in cells)
    programs = {program for shape in shapes for program in shape}
    return DryRun(pd.DataFrame(rows), len(programs), total / sweep.crew.workers, str(sweep.crew))


def _kind(work: Work) -> tuple:
    return work.job.plan.source.name, work.job.method, work.job.trains


def _seconds_a_seed(work: Work, sweep: Sweep) -> float:
    job, ticks = work.job, list[Tick]()
    work = replace(work, asked=range(-len(work.asked) or -1, 0))  # none of which is finished
    per_device = work.per_device(sweep.crew.workers)
    seeds = range(per_device * sweep.crew.machine.devices)
    stint = Stint(seeds, per_device, _SAMPLE_SECONDS)
    if job.learns and not job.trains:  # a test takes as long whatever the weights
        weights = jax.tree.map(
            lambda x: np.zeros((len(seeds), *x.shape), x.dtype), job.weight_shapes
        )
        blank = History(*[np.zeros(len(seeds), bool)] * len(History._fields))
        stint = stint._replace(teachers=Trained(weights, blank))
    while True:
        outcome = sweep.crew.work(job, stint, ticks.append, lambda: False)
        timed = [tick for tick in ticks if tick.seconds is not None]
        if done := sum(tick.seeds for tick in timed):
            return sum(tick.seconds or 0 for tick in timed) / done
        assert outcome and not isinstance(outcome, Finished)
        stint = stint._replace(snapshots=[outcome])
