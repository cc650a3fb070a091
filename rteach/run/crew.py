"""Who does the stints: by default, threads of this process."""

from collections.abc import Callable
from threading import Condition

from rteach.run import stint
from rteach.run.job import Job
from rteach.run.machine import Machine
from rteach.run.programs import LOADED_PROGRAMS, Program
from rteach.run.stint import Outcome, Stint


class Crew:
    longest_stint = float("inf")

    def __init__(self) -> None:
        self.machine = Machine.here()
        self.workers = self.machine.workers
        self._in_use: list[set[Program]] = []
        self._turns = Condition()

    def __str__(self) -> str:
        return str(self.machine)

    def seed_bytes(self, job: Job) -> int:
        return job.seed_bytes

    def workers_for(self, fit: int) -> int:
        return min(self.workers, fit)

    def work(self, job: Job, request: Stint, tell: Callable, stop: Callable[[], bool]) -> Outcome:
        """It waits while the programs of other stints leave no room for its own."""
        mine = set(job.programs.values())
        with self._turns:
            self._turns.wait_for(lambda: len(mine.union(*self._in_use)) <= LOADED_PROGRAMS)
            self._in_use.append(mine)
        try:
            return None if stop() else stint.work(job, request, tell, stop)
        finally:
            with self._turns:
                self._in_use.remove(mine)
                self._turns.notify_all()
