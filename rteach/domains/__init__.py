"""The built-in domains: an environment, a student, its tasks and their settings."""

from importlib import import_module

from rteach.domains.domain import Domain

# Each is imported only when it is used.
DOMAINS = {
    "maze": ("maze:DOMAIN", "where a tabular Q-learning or SARSA student starts in a maze"),
}


def load(name: str) -> Domain:
    module, attribute = DOMAINS[name][0].split(":")
    return getattr(import_module(f"{__name__}.{module}"), attribute)
