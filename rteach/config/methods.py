"""The built-in methods."""

from rteach.config.method import Method
from rteach.domains.domain import Domain
from rteach.mdp import observations, trials
from rteach.mdp.scores import ScoreObserver
from rteach.teachers import heuristics, pretrained
from rteach.teachers.dqn import DQN
from rteach.teachers.fixed import Random, Scripted, TargetOnly
from rteach.teachers.settings import TeacherSettings

_OF_TRIALS = frozenset({"trial_episodes"})
_OF_THE_EMBEDDER = _OF_TRIALS | {"mini_state", "sharp_view", "pooling", "sees_age"}

METHODS = {
    "pe-actions": Method(
        DQN,
        observations.ActionObserver,
        TeacherSettings(),
        summary="DQN on an embedding of the student's actions, paid for learning progress",
        ignores=_OF_TRIALS,
        tasks="fixed",
        observes="inputs and actions",
        evaluates="nothing",
    ),
    "pe-values": Method(
        DQN,
        observations.ValueObserver,
        TeacherSettings(),
        summary="DQN on an embedding of the student's values, paid for learning progress",
        ignores=_OF_TRIALS,
        tasks="fixed",
        observes="inputs and values",
        evaluates="nothing",
    ),
    "pe-tasks": Method(
        DQN,
        trials.TaskObserver,
        TeacherSettings(mini_state=8, width=16, pooling="mean", dueling=True),
        summary="DQN that rates each task from the student's behavior and scores on it",
        ignores=frozenset({"sharp_view", "scale_inputs"}),
        observes="behavior and scores by task",
        evaluates="every task",
    ),
    "task-scores": Method(
        DQN,
        ScoreObserver,
        TeacherSettings(),
        summary="DQN that rates each task from the history of the scores alone",
        ignores=_OF_THE_EMBEDDER - _OF_TRIALS | {"scale_inputs"},
        observes="scores by task",
        evaluates="every task",
    ),
    "l2t": Method(
        DQN,
        observations.SummaryObserver,
        TeacherSettings(reward="l2t", width=64),
        summary="DQN on the last action, two scores and the student's age (Fan et al. 2018)",
        ignores=_OF_THE_EMBEDDER,
        tasks="fixed",
        observes="two scores and age",
        evaluates="one task",
    ),
    "narvekar": Method(
        DQN,
        observations.ParameterObserver,
        TeacherSettings(reward="time-to-threshold", width=64),
        summary="DQN on the student's parameters, paid for speed (Narvekar et al. 2017)",
        ignores=_OF_THE_EMBEDDER | {"scale_inputs"},
        tasks="fixed",
        observes="parameters",
        evaluates="nothing",
    ),
    "pretrained": Method(
        pretrained.PretrainedTasks,
        ScoreObserver,
        pretrained.PretrainedSettings(),
        summary=pretrained.SUMMARY,
        observes="scores by task",
        evaluates="every task",
    ),
    "tscl": Method(
        heuristics.TSCL,
        observations.TaskScoreObserver,
        heuristics.TSCLSettings(),
        summary="the task whose score changes fastest (Matiisen et al. 2017)",
        tasks="fixed",
        observes="the chosen task's score",
        evaluates="one task",
    ),
    "exp3s": Method(
        heuristics.Exp3S,
        settings=heuristics.Exp3SSettings(),
        summary="a bandit paid for progress (Graves et al. 2017)",
        reward="matiisen",
        tasks="fixed",
        observes="the chosen task's progress",
        evaluates="one task",
    ),
    "learnability": Method(
        heuristics.Learnability,
        trials.SuccessObserver,
        heuristics.LearnabilitySettings(),
        summary="tasks that the student sometimes solves (Rutherford et al. 2024)",
        observes="success rates",
        evaluates="every task",
    ),
    "plr": Method(
        heuristics.PLR,
        trials.TDErrorObserver,
        heuristics.PLRSettings(),
        summary="tasks with large errors, and stale ones (Jiang et al. 2021)",
        observes="the chosen task's TD error",
        evaluates="one task",
    ),
    "odm": Method(
        heuristics.ODM,
        trials.TDErrorObserver,
        heuristics.ODMSettings(),
        summary="sources of data with a high loss (Albalak et al. 2023)",
        tasks="fixed",
        observes="the chosen source's loss",
        evaluates="one task",
    ),
    "alp-gmm": Method(
        Random,
        summary="regions of a box of tasks where returns change (Portelas et al. 2019)",
        tasks="box",
    ),
    "random": Method(Random, summary="a uniformly random action"),
    "target-only": Method(TargetOnly, summary="always the target: no teacher"),
    "hand-built": Method(
        Scripted,
        observations.HandBuiltObserver,
        summary="a curriculum written by someone who knows the domain",
        observes="what the domain's rule needs",
        evaluates="up to every task",
    ),
}


def methods_of(domain: Domain) -> dict[str, Method]:
    """Those of every domain, and its own baselines, which may take the place of a rule."""
    own = {
        name: Method(
            baseline.teacher,
            settings=baseline.settings,
            summary=baseline.summary,
            observes=baseline.observes,
            evaluates=baseline.evaluates,
        )
        for name, baseline in domain.baselines.items()
    }
    return METHODS | own
