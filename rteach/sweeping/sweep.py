"""Running a sweep: tuning seeds, then fresh seeds for the chosen cells, then transfers."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rteach.errors import UsageError
from rteach.folder import RunFolder, numbered
from rteach.reporting import choosing
from rteach.run.cluster import hired
from rteach.run.crew import Crew
from rteach.run.plan import versions
from rteach.run.session import Session
from rteach.run.work import Work
from rteach.sweep_folder import FIRST_TUNING_SEED, Cell, Index, SweepFolder
from rteach.sweeping import file
from rteach.sweeping.cells import Cells, expand


def parse_shard(text: str | None) -> tuple[int, int]:
    """Shard 0 is shard N, so that a job array may count from 0 or from 1."""
    match = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", "1/1" if text is None else text)
    if not match or not 0 <= int(match[1]) <= int(match[2]) > 0:
        raise UsageError(f"--shard {text} is not I/N with I from 1 to N, as in --shard 2/8")
    return int(match[1]) or int(match[2]), int(match[2])


def _shards_root(out: Any, name: str) -> SweepFolder:
    """All shards must agree on the place, so it never moves on to the next number."""
    root = SweepFolder(Path(out) if out else next(numbered(name)))
    if root.exists() or RunFolder(root.path).exists():
        raise UsageError(f"{root.path} holds a whole run; choose another folder with --out")
    return root


@dataclass(frozen=True)
class Sweep:
    cells: Cells
    index: Index
    folder: SweepFolder
    crew: Crew

    @classmethod
    @contextmanager
    def opened(
        cls, path: Path, out: Any, shard: str | None, ray: str | None, **overrides: Any
    ) -> Iterator["Sweep"]:
        """Check a file, and find its folder. Nothing is written."""
        part = parse_shard(shard)
        with file.at(path):
            cells = expand(file.read(path, **overrides), path.parent)
        with hired(ray, list({job.plan.source for job in cells.jobs.values()})) as crew:
            index = Index(
                versions=versions(),
                platform=crew.machine.platform,
                seeds=cells.file.seeds,
                tuning_seeds=cells.file.tuning_seeds,
                shard=part,
                problems=cells.problems,
            )
            if shard is None:
                folder = SweepFolder.chosen(out, path.stem, index)
            else:
                folder = _shards_root(out, path.stem).shard(*part)
            folder.refuse(index)
            sweep = cls(cells, index, folder, crew)
            with file.at(path):
                for work in sweep.reported(sweep.candidates()):
                    work.check(trained=False)
            yield sweep

    @contextmanager
    def ran(self, session: Session, tune_only: bool) -> Iterator[None]:
        """The folder stays claimed inside the block."""
        with session.runner(self.crew, self.folder, self.index) as runner:

            def run(stage: str, works: list[Work], **seeds: int) -> None:
                for work in works:
                    manifest = work.job.plan.manifest(self.index.platform)
                    with work.folder.claimed(manifest.model_copy(update=seeds)):
                        work.check()
                if count := sum(len(work.seeds) for work in works):
                    session.console.print(f"{stage}: {count:,} to run")
                runner.run(works)

            count = self.index.tuning_seeds
            run("Tuning seeds", self.tuning(), first_seed=FIRST_TUNING_SEED, seeds=count)
            if not tune_only:
                works = self.reported(self.chosen())
                run("Fresh seeds", [work for work in works if not work.trained_in])
                run("Seeds of transfers", [work for work in works if work.trained_in])
            yield

    def candidates(self) -> Iterator[tuple[str, Cell]]:
        for entries in self.index.problems.values():
            yield from ((entry, cell) for entry, cells in entries.items() for cell in cells)

    def chosen(self) -> Iterator[tuple[str, Cell]]:
        """A shard that cannot see every tuning seed has to run every cell that might win."""
        is_shard = self.index.shard[1] > 1
        peers = SweepFolder(self.folder.path.parent).members() if is_shard else [self.folder]
        peers = [peer for peer in peers if not self.index.mismatch(peer.manifest())]
        for entries in self.index.problems.values():
            for entry, cells in entries.items():
                standings = choosing.standings(cells, peers, self.index.tuning_seeds)
                is_settled = all(each.seeds == self.index.tuning_seeds for each in standings)
                best = [standings[0].cell] if standings and is_settled else cells
                yield from ((entry, cell) for cell in best)

    def tuning(self) -> list[Work]:
        seeds = range(FIRST_TUNING_SEED, FIRST_TUNING_SEED + self.index.tuning_seeds)
        tuned = {cell.tuning: entry for entry, cell in self.candidates() if cell.tuning}
        return [
            self._work(entry, name, seeds, self.folder.tuning(name))
            for name, entry in tuned.items()
        ]

    def reported(self, cells: Iterable[tuple[str, Cell]]) -> list[Work]:
        works = {}
        for entry, cell in cells:
            work = self._work(
                entry, cell.name, range(self.index.seeds), self.folder.cell(cell.name)
            )
            if origin := self.cells.teachers_from.get(cell.name):
                work = replace(work, trained_in=self.folder.cell(origin))
            works[cell.name] = work
        return list(works.values())

    def _work(self, entry: str, cell: str, seeds: range, folder: RunFolder) -> Work:
        job = self.cells.jobs[cell]
        label = f"{entry.split(', ')[0]} on {job.plan.source.name}"
        return Work(job, folder, self.index.share(seeds), self.crew, label)
