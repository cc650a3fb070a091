"""Curricula on a grid, where a task is a cell to start from."""

from pathlib import Path
from typing import Annotated, Any, Self

import jax
import jax.numpy as jnp
from flax import struct
from pydantic import BeforeValidator

from rteach.domains.curriculum import Curriculum, stack
from rteach.students.learner import Learner
from rteach_envs.layout import MAX_CELLS, UNREACHABLE, Layout


def _read_layout(source: Any) -> tuple[str, ...]:
    """The rows in a file, or given as a list. Settings hold the rows, so a run needs no file."""
    if isinstance(source, list | tuple):
        return Layout.parse("\n".join(map(str, source))).rows
    try:
        with Path(str(source)).expanduser().open(encoding="utf-8-sig") as file:
            return Layout.parse(file.read(8 * MAX_CELLS)).rows
    except OSError as error:
        raise ValueError(f"{error.strerror}; give the path of a text file") from None
    except UnicodeDecodeError:
        raise ValueError("the file is not UTF-8 text; save it as UTF-8") from None


Rows = Annotated[tuple[str, ...], BeforeValidator(_read_layout)]


def route(layout: Layout) -> list[int]:
    """A chain of starts from the goal back to the target.

    From the target, each link is to the nearest start that is two or more moves on and that
    lengthens the way to the goal by no more than two steps, or a tenth.
    """
    starts, to_goal = list(layout.starts.values()), layout.distances(layout.goal)
    chain = [0]
    while True:
        away, left = layout.distances(starts[chain[0]]), to_goal[starts[chain[0]]]
        detours = [away[cell] + to_goal[cell] - left for cell in starts]
        links = [
            (away[cell] + detour, task)
            for task, (cell, detour) in enumerate(zip(starts, detours, strict=True))
            if away[cell] >= 2 and to_goal[cell] < left and detour <= max(2, left // 10)
        ]
        if not links:
            return chain
        chain.insert(0, min(links)[1])


class GridCurriculum(Curriculum):
    layout: Layout = struct.field(pytree_node=False)
    mastery: jax.Array
    """The score at which the hand-built curriculum moves on from each task."""

    @classmethod
    def of(cls, learner: Learner, iterations: int, threshold: float, mastery: Any) -> Self:
        layout, params = learner.env.layout, learner.env.default_params
        return cls(
            actions=tuple(layout.starts),
            target=0,
            iterations=iterations,
            threshold=threshold,
            learner=learner,
            tasks=stack([params.replace(start=start) for start in range(len(layout.starts))]),
            layout=layout,
            mastery=jnp.full(len(layout.starts), mastery, jnp.float32),
        )

    def easiest(self) -> int:
        """The start nearest the goal."""
        to_goal = self.layout.distances(self.layout.goal)
        distances = [to_goal[cell] for cell in self.layout.starts.values()]
        return distances.index(min(d for d in distances if d != UNREACHABLE))

    def hand_built(self, student: Any, iteration: jax.Array, key: jax.Array) -> jax.Array:
        """The first start on the route that the student has not mastered."""
        tasks = jnp.array(route(self.layout))
        keys = jax.random.split(key, len(tasks))
        scores = jax.vmap(self.score, (None, 0, 0))(student, tasks, keys)
        return tasks[jnp.argmax((scores < self.mastery[tasks]).at[-1].set(True))]

    def grid(self) -> tuple[str, ...]:
        return self.layout.rows
