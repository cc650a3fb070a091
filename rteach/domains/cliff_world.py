"""Cliff World: one teacher picks starts for both Q-learning and SARSA students."""

from rteach.domains import maze
from rteach.domains.domain import Domain
from rteach.domains.grid import GridCurriculum
from rteach.settings import Count, Settings
from rteach.students.tabular import TabularSettings
from rteach_envs.cliff import CliffWorld

_ENV = CliffWorld()


class CliffSettings(Settings):
    iterations: Count = 100
    """The length of a student's life."""


def build(settings: CliffSettings, student: TabularSettings) -> GridCurriculum:
    return maze.curriculum(_ENV, settings.iterations, student)


DOMAIN = Domain(
    build,
    CliffSettings(),
    TabularSettings(epsilon=0.1, episodes=5),
    recipes={
        "tscl": {"window": 2},
        "exp3s": {"learning_rate": 0.1, "epsilon": 0.3},
        "learnability": {"power": 10.0},
        "plr": {"temperature": 1.0, "staleness": 0.7},
    },
    draws={"algorithm": "q-learning|sarsa"},
)
