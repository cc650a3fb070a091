"""Maze as the thesis's authors ran it, to see whether that explains where our figures differ."""

from dataclasses import replace

from rteach.domains import maze
from rteach.students.tabular import Tabular


class TimeLimitIsTerminal(Tabular):
    def step(self, position, action, task, chance):
        position, step = super().step(position, action, task, chance)
        return position, step._replace(terminated=step.ended)


def build(settings, student):
    ours = maze.build(settings, student)
    return ours.replace(threshold=0.703, learner=TimeLimitIsTerminal(**vars(ours.learner)))


DOMAIN = replace(maze.DOMAIN, build=build)
