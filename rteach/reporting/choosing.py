"""Choosing among cells on their tuning seeds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rteach.reporting import statistics
from rteach.reporting.runs import joined
from rteach.storage.sweep_folder import FIRST_TUNING_SEED, Cell, SweepFolder


class Standing(NamedTuple):
    cell: Cell
    seeds: int
    diverged: int = 0
    merit: float = -np.inf  # higher is better
    mean: float = np.nan  # of the domain's aim
    margin: float = np.nan


def standings(cells: Sequence[Cell], shards: Sequence[SweepFolder], seeds: int) -> list[Standing]:
    """The best first: fewest seeds diverged, then the best mean. Empty if they were not tuned."""
    made = [_standing(cell, shards, seeds) for cell in cells if cell.tuning]
    return sorted(made, key=lambda each: (not each.seeds, each.diverged, -each.merit))


def _standing(cell: Cell, shards: Sequence[SweepFolder], seeds: int) -> Standing:
    assert cell.tuning
    results = joined({"": [shard.tuning(cell.tuning) for shard in shards]}, shards[0].path)
    if results is None:
        return Standing(cell, 0)
    rows = results.seeds[results.seeds.seed < FIRST_TUNING_SEED + seeds]
    values = rows[results.aim.column][~rows.diverged].to_numpy()
    if not len(values):
        return Standing(cell, len(rows), len(rows))
    mean, margin = values.mean(), float(statistics.margin(values))
    return Standing(cell, len(rows), len(rows) - len(values), results.aim.sign * mean, mean, margin)
