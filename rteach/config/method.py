"""A method: a teacher, what it sees, and its settings."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

from rteach.mdp.mdp import TeachingMDP
from rteach.mdp.observations import Observer
from rteach.mdp.rewards import Reward
from rteach.process import Process
from rteach.settings import Settings
from rteach.teachers.fixed import TargetOnly
from rteach.teachers.settings import TrainingSettings
from rteach.teachers.teacher import Teacher
from rteach.training.loop import TeachingLoop


@dataclass(frozen=True)
class Method:
    """A way of teaching, for any domain. The built-in methods are made with this too.

    Attributes:
        teacher: A subclass of `Teacher`.
        observer: A subclass of `Observer`.
        settings: Its defaults, which the teacher and the observer both get. With a
            `TrainingSettings`, the teacher learns: it is trained, saved and then tested.
        name: For tables, legends and the keys of its settings. By default it is that of its file.
        summary: One line for `rteach list`.
        reward: What a teacher that does not learn finds in `Transition.reward`: a built-in reward's
            name, or a `Reward`. One that learns takes it from `settings.reward`.
        ignores: Fields of `settings` that have no effect on it, so that setting them is refused.
        tasks: What it needs of the actions: `"fixed"` if each must keep its meaning for a whole
            life, which in a space of tasks they do not.
        observes: What it sees, for the report's table of costs.
        evaluates: What it tries the student on at each step, beside the target, for that table.

    Examples:
        >>> import rteach
        >>> wide = rteach.TeacherSettings(width=64)
        >>> rteach.Method(rteach.DQN, rteach.ActionObserver, wide).learns
        True
    """

    teacher: type[Teacher]
    observer: type[Observer] = Observer
    settings: Settings = field(default_factory=Settings)
    _: KW_ONLY
    name: str | None = None
    summary: str = ""
    reward: str | Reward | None = None
    ignores: frozenset[str] = frozenset()
    tasks: Literal["any", "fixed", "box"] = "any"
    observes: str | None = None
    evaluates: str | None = None

    @property
    def learns(self) -> bool:
        """Whether its teacher is trained on some students before it is tested on others."""
        return isinstance(self.settings, TrainingSettings)

    def lack(self, process: Process) -> str | None:
        """Return what it needs that `process` does not have, in words, if anything."""
        if self.observer.needs and not process.offers(self.observer.needs):
            return f"a `{self.observer.needs}`"
        if self.tasks == "fixed" and process.offers("renewed"):
            return "a fixed list of tasks"
        if self.tasks == "box":  # A domain with one has its own form of the method.
            return "a `rteach.TaskBox` of tasks"
        if issubclass(self.teacher, TargetOnly) and not process.has_trainable_target:
            return "a target to train on (one of the actions, or with `trains_on_target=True`)"
        return None

    def build(self, process: Process, settings: Settings) -> TeachingLoop:
        """Return its teaching loop in `process`, with `settings` in place of its defaults."""
        observer = self.observer(settings)
        mdp = TeachingMDP(process, observer, self.reward)
        if isinstance(settings, TrainingSettings):
            names = "reward", "easiest_first", "task_progress", "target_progress", "life_limit"
            mdp = mdp.replace(**{name: getattr(settings, name) for name in names})
        return TeachingLoop(mdp, self.teacher.of(process, observer, settings))
