"""The built-in domains: an environment, a student, its tasks and their settings."""

from importlib import import_module

from rteach.domains.domain import Domain

# Each is imported only when it is used.
DOMAINS = {
    "maze": ("maze:DOMAIN", "where a tabular Q-learning or SARSA student starts in a maze"),
    "four-rooms": ("four_rooms:DOMAIN", "where a convolutional PPO student starts in MiniGrid"),
    "fetch-reach": ("fetch_reach:MJX", "how far a DDPG student's goals are, for an arm on MJX"),
    "fetch-reach-linear": ("fetch_reach:LINEAR", "the same, on a linear model of the arm"),
}


def load(name: str) -> Domain:
    module, attribute = DOMAINS[name][0].split(":")
    return getattr(import_module(f"{__name__}.{module}"), attribute)
