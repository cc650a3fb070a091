"""The results of one or more runs, as arrays and data frames."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from rteach.reporting import statistics
from rteach.storage.manifest import Costs, Manifest


class Aim(NamedTuple):
    """The column of `seeds.csv` by which a domain's methods are compared."""

    column: str
    title: str
    sign: int


AIMS = {"auc": Aim("auc", "AUC", 1), "steps": Aim("steps_taught", "Steps taught", -1)}


@dataclass(frozen=True)
class MethodResults:
    """One method's arrays, each with a leading axis over its finished seeds."""

    seed: np.ndarray
    scores: np.ndarray  # [seeds, students, iterations] on the target
    actions: np.ndarray  # [seeds, students, iterations]
    diverged: np.ndarray
    teacher_steps: np.ndarray
    rule: dict[str, Any]  # the settings of a method that does not learn
    costs: Costs | None
    held_out: np.ndarray | None = None  # [seeds, students], if the domain has such a score
    teacher: dict[str, Any] | None = None  # its settings; the rest are None if it does not learn
    trained_on: str | None = None
    episode_returns: np.ndarray | None = None  # [seeds, episodes]
    episode_lengths: np.ndarray | None = None  # [seeds, episodes]
    validation_auc: np.ndarray | None = None


@dataclass(frozen=True, repr=False)
class Results:
    """What `compare`, `evaluate` and `report` return."""

    path: Path
    """The folder with the report."""
    manifest: Manifest
    methods: dict[str, MethodResults]
    unfinished: dict[str, int]
    """How many of the seeds asked for each method lacks, if any."""
    title: str | None = None

    @property
    def aim(self) -> Aim:
        return AIMS[self.manifest.process.aim]

    def ranked(self) -> Self:
        """With the best method first."""
        merits = self.aim.sign * self.seeds.groupby("method", sort=False)[self.aim.column].mean()
        order = merits.sort_values(ascending=False, kind="stable").index
        return replace(self, methods={name: self.methods[name] for name in order})

    @property
    def label(self) -> str:
        """The domain, and any other on which teachers were trained."""
        domain = self.manifest.domain
        others = {method.trained_on or domain for method in self.methods.values()} - {domain}
        origin = f" (teachers from {', '.join(sorted(others))})" if others else ""
        return self.title or domain + origin

    @cached_property
    def seeds(self) -> pd.DataFrame:
        """A row for each method and seed: `seeds.csv`."""
        frames = [self._rows(name, method) for name, method in self.methods.items()]
        return pd.concat(frames, ignore_index=True)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each method, over the seeds that did not diverge."""
        rows = {name: _summarise(rows) for name, rows in self.seeds.groupby("method", sort=False)}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")

    @cached_property
    def tests(self) -> pd.DataFrame:
        """Each learned method against every other; every pair if none is learned."""
        sound = self.seeds[~self.seeds.diverged].groupby("method", sort=False)[self.aim.column]
        merits = {name: self.aim.sign * values.to_numpy() for name, values in sound}
        learned = [name for name in merits if self.methods[name].teacher]
        rows = [
            (
                method,
                other,
                self.aim.sign * (merits[method].mean() - merits[other].mean()),
                statistics.probability_of_improvement(merits[method], merits[other]),
                statistics.welch(merits[method], merits[other]),
            )
            for method, other in permutations(merits, 2)
            if method in learned or not learned
        ]
        tests = pd.DataFrame(rows, columns=["method", "against", "difference", "improvement", "p"])
        return tests.assign(p_holm=statistics.holm(tests.p.to_numpy(float)))

    def under_teaching(self, method: MethodResults) -> np.ndarray:
        """Which iterations came before the student reached the threshold."""
        return np.arange(method.scores.shape[2]) < self._arrivals(method)[1][..., None]

    def _arrivals(self, method: MethodResults) -> tuple[Any, Any]:
        """For each student, whether it reached the threshold, and its iterations under teaching."""
        above = method.scores >= np.float32(self.manifest.process.threshold)
        reached = above.any(axis=2)
        return reached, np.where(reached, above.argmax(axis=2) + 1, above.shape[2])

    def _rows(self, name: str, method: MethodResults) -> pd.DataFrame:
        reached, taught = self._arrivals(method)
        steps = (taught * reached).sum(axis=1)
        students = reached.sum(axis=1)
        measures = {
            "auc": method.scores.sum(axis=2, dtype=float).mean(axis=1),
            "final_score": method.scores[:, :, -1].mean(axis=1, dtype=float),
            "steps_to_threshold": np.where(students, steps / np.maximum(students, 1), np.inf),
            "share_reached": reached.mean(axis=1),
            "steps_taught": taught.mean(axis=1),
        }
        if method.held_out is not None:
            measures["held_out"] = method.held_out.mean(axis=1, dtype=float)
        return pd.DataFrame(
            {"method": name, "seed": method.seed}
            | {key: np.where(method.diverged, np.nan, x.round(6)) for key, x in measures.items()}
            | {"teacher_steps": method.teacher_steps, "diverged": method.diverged}
            | {"domain": self.manifest.domain, "trained_on": method.trained_on or ""}
        )

    def __repr__(self) -> str:
        return f"Results in {self.path}\n{self.summary.round(2)}"


def _summarise(rows: pd.DataFrame) -> dict[str, Any]:
    sound = rows[~rows.diverged]
    counts = {"seeds": len(sound), "diverged": rows.seed[rows.diverged].tolist()}
    if sound.empty:
        return counts
    auc, steps = sound.auc.to_numpy(), sound.steps_to_threshold[sound.share_reached > 0]
    margin, (low, high) = float(statistics.margin(auc)), statistics.interquartile_interval(auc)
    extras = {}
    for column in sound.columns.intersection(["steps_taught", "held_out"]):
        extras[column] = sound[column].mean()
        extras[f"{column}_margin"] = float(statistics.margin(sound[column].to_numpy()))
    return counts | {
        "auc": auc.mean(),
        "auc_low": auc.mean() - margin,
        "auc_high": auc.mean() + margin,
        "auc_min": auc.min(),
        "iqm": statistics.interquartile_mean(auc),
        "iqm_low": low,
        "iqm_high": high,
        "final_score": sound.final_score.mean(),
        "steps_to_threshold": steps.mean() if len(steps) else np.inf,
        "seeds_never_reached": len(sound) - len(steps),
        "share_reached": sound.share_reached.mean(),
        "teacher_steps": sound.teacher_steps.mean(),
        **extras,
    }
