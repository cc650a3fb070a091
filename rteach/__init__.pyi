from ._version import __version__
from .advice.advisor import Advisor
from .advice.explanation import Explanation
from .advice.making import advisor, pretrained
from .api import (
    available,
    check,
    compare,
    evaluate,
    explain,
    load,
    load_teacher,
    plot,
    report,
    sweep,
)
from .config.method import Method
from .domains.domain import Baseline, Domain
from .domains.environments import brax_domain, gymnax_domain
from .domains.rejax import rejax_domain
from .domains.sampling import sampling_domain
from .domains.space_curriculum import sampler_baseline
from .domains.step_size import step_size_domain
from .domains.text_mixture import text_domain
from .errors import UsageError
from .mdp.episode import EpisodeState
from .mdp.mdp import Transition
from .mdp.observations import (
    ActionObserver,
    MiniState,
    Observer,
    ParameterObserver,
    SummaryObserver,
    TaskScoreObserver,
    ValueObserver,
)
from .mdp.rewards import Outcome, Reward
from .mdp.scores import ScoreObserver
from .mdp.trials import SuccessObserver, TaskObserver, TDErrorObserver
from .mdp.units import Units
from .process import Behavior, Codebooks, Probe, Process, Trial, View
from .pure import History, TrainedTeacher, assess, seed_key, train
from .reporting.results import Results
from .reporting.sweeps import SweepResults
from .settings import Settings
from .students.lstm import LSTM
from .task_spaces import Practice, Sampler, TaskBox, TaskGenerator
from .teachers.dqn import DQN
from .teachers.heuristics import Heuristic
from .teachers.settings import TeacherSettings, TrainingSettings
from .teachers.teacher import Teacher, TeacherState
from .training.loop import Curves

__all__ = [
    "DQN",
    "LSTM",
    "ActionObserver",
    "Advisor",
    "Baseline",
    "Behavior",
    "Codebooks",
    "Curves",
    "Domain",
    "EpisodeState",
    "Explanation",
    "Heuristic",
    "History",
    "Method",
    "MiniState",
    "Observer",
    "Outcome",
    "ParameterObserver",
    "Practice",
    "Probe",
    "Process",
    "Results",
    "Reward",
    "Sampler",
    "ScoreObserver",
    "Settings",
    "SuccessObserver",
    "SummaryObserver",
    "SweepResults",
    "TDErrorObserver",
    "TaskBox",
    "TaskGenerator",
    "TaskObserver",
    "TaskScoreObserver",
    "Teacher",
    "TeacherSettings",
    "TeacherState",
    "TrainedTeacher",
    "TrainingSettings",
    "Transition",
    "Trial",
    "Units",
    "UsageError",
    "ValueObserver",
    "View",
    "__version__",
    "advisor",
    "assess",
    "available",
    "brax_domain",
    "check",
    "compare",
    "evaluate",
    "explain",
    "gymnax_domain",
    "load",
    "load_teacher",
    "plot",
    "pretrained",
    "rejax_domain",
    "report",
    "sampler_baseline",
    "sampling_domain",
    "seed_key",
    "step_size_domain",
    "sweep",
    "text_domain",
    "train",
]
