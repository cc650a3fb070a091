"""Who does the stints: by default, threads of this process."""

from collections.abc import Callable

from rteach.run import stint
from rteach.run.job import Job
from rteach.run.machine import Machine
from rteach.run.stint import Outcome, Stint


class Crew:
    longest_stint = float("inf")

    def __init__(self) -> None:
        self.machine = Machine.here()
        self.workers = self.machine.workers

    def __str__(self) -> str:
        return str(self.machine)

    def seed_bytes(self, job: Job) -> int:
        return job.seed_bytes

    def workers_for(self, fit: int) -> int:
        return min(self.workers, fit)

    def work(self, job: Job, request: Stint, tell: Callable, stop: Callable[[], bool]) -> Outcome:
        return stint.work(job, request, tell, stop)
