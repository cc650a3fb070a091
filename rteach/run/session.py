"""What a comparison, an evaluation and a sweep share: a crew, a folder and trackers."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from rich.console import Console

from rteach.errors import UsageError
from rteach.folder import Folder, RunFolder
from rteach.run import checks
from rteach.run.cluster import hired
from rteach.run.crew import Crew
from rteach.run.job import Job
from rteach.run.plan import Plan
from rteach.run.runner import Runner
from rteach.run.tracking import Callback, TensorBoard
from rteach.run.work import Work


@dataclass(frozen=True)
class Session:
    """How a request is run. Nothing here changes its results."""

    progress: bool
    ray: str | None
    checkpoint_seconds: float
    tensorboard: bool
    callback: Callback | None

    def __post_init__(self) -> None:
        if not self.checkpoint_seconds >= 0:
            raise UsageError(f"cannot save every {self.checkpoint_seconds} seconds; give 0 or more")
        if not (self.callback is None or callable(self.callback)):
            raise UsageError(f"the callback is a {type(self.callback).__name__}; give a function")

    @property
    def console(self) -> Console:
        options: Any = {"markup": False, "highlight": False, "soft_wrap": True}
        return Console(stderr=True, quiet=not self.progress, **options)

    @contextmanager
    def runner(self, crew: Crew, folder: Folder, request: Any) -> Iterator[Runner]:
        """Claim `folder` for `request`, and say where it will run."""
        with ExitStack() as stack:
            callbacks = [self.callback] if self.callback else []
            if self.tensorboard:
                callbacks.append(stack.enter_context(closing(TensorBoard(folder.path))))
            stack.enter_context(folder.claimed(request))
            self.console.print(f"Running on {crew}, into {folder.path}")
            if crew.machine.warning:
                self.console.print(crew.machine.warning)
            yield Runner(crew, self.console, self.checkpoint_seconds, callbacks)

    @contextmanager
    def ran(
        self, plan: Plan, out: Any, name: str, trained_in: RunFolder | None = None
    ) -> Iterator[RunFolder]:
        """Run a plan into a folder, which stays claimed inside the block."""
        if not plan.source.is_built_in and checks.is_deterministic(plan.process):
            self.console.print(f"Note: {checks.DETERMINISTIC}")
        with hired(self.ray, [plan.source]) as crew:
            manifest = plan.manifest(crew.machine.platform)
            folder = RunFolder.chosen(out, name, manifest)
            folder.refuse(manifest)
            works = [
                Work(Job(plan, method), folder, plan.seeds, crew, method, trained_in)
                for method in plan.teachers
            ]
            for work in works:
                work.check()
            with self.runner(crew, folder, manifest) as runner:
                # Copies look at the folder again: another process may just have finished seeds.
                runner.run([replace(work) for work in works])
                yield folder
