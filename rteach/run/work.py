"""The seeds that a folder lacks, and how they are cut into parts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from rteach.folder import RunFolder
from rteach.run import weights
from rteach.run.checkpoints import Checkpoints
from rteach.run.crew import Crew
from rteach.run.job import Job

_FILES_PER_METHOD = 32  # for teachers that do not learn, whose seeds are cheap
_MOST_BLOCKS_PER_FILE = 256


@dataclass(frozen=True)
class Work:
    """Some seeds of a job, and their folder."""

    job: Job
    folder: RunFolder
    asked: Sequence[int]
    crew: Crew
    label: str
    trained_in: RunFolder | None = None

    @cached_property
    def seeds(self) -> list[int]:
        """Those that the folder lacks."""
        return sorted(set(self.asked) - self.folder.finished(self.job.method))

    @cached_property
    def fit(self) -> int:
        return self.crew.machine.seeds_that_fit(self.crew.seed_bytes(self.job), self.label)

    @cached_property
    def saved(self) -> weights.SavedTeachers | None:
        if not (self.trained_in and self.job.learns):
            return None
        saved = weights.SavedTeachers(self.trained_in, self.job.method)
        saved.require(self.seeds, self.job.weight_shapes)
        return saved

    @cached_property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.folder.checkpoints(self.job.method))

    def check(self, trained: bool = True) -> None:
        """Raise, without compiling, if it cannot run. Its teachers may not be `trained` yet."""
        if self.seeds:
            _ = self.fit, trained and self.saved

    def per_device(self, workers: int) -> int:
        return self.crew.machine.seeds_per_device(-(-len(self.seeds) // workers), self.fit)

    def parts(self, workers: int) -> Iterator[list[int]]:
        """The seeds of each file of results."""
        width = self.per_device(workers) * self.crew.machine.devices
        blocks = 1 if self.job.learns else len(self.seeds) // (_FILES_PER_METHOD * width)
        size = width * min(max(1, blocks), _MOST_BLOCKS_PER_FILE)
        return (self.seeds[first : first + size] for first in range(0, len(self.seeds), size))
