"""Advice from ALP-GMM, which picks points in a box and not actions."""

from typing import override

import jax
import numpy as np

from rteach.advice.advisor import Advisor, Arrays, on_host, restored
from rteach.batching import by_path
from rteach.errors import UsageError
from rteach.task_spaces import Practice, TaskBox
from rteach.teachers.samplers.alp_gmm import ALPGMM, ALPSettings


class BoxAdvisor(Advisor):
    def __init__(self, dimensions: int, settings: ALPSettings, seed: int) -> None:
        super().__init__("alp-gmm", seed=seed)
        sides = {str(side): (0.0, 1.0) for side in range(dimensions)}
        self._sampler = ALPGMM(settings, TaskBox(dict.fromkeys(sides, 0.0), sides), batch=1)
        self._step = on_host(self._traced_step)

    @override
    def _advise(self, arrays: dict[str, np.ndarray]) -> np.ndarray:
        score = arrays.get("scores")
        if self._memory and (score is None or score.size != 1):
            raise UsageError("alp-gmm needs `scores`: one number, the return at its last point")
        counts = np.array([self.seed, self._calls], np.uint32)
        self._memory, point = self._step(self._memory, score, counts)
        self._calls += 1
        return np.array(point)

    def _traced_step(
        self, kept: Arrays, score: jax.Array, counts: jax.Array
    ) -> tuple[Arrays, jax.Array]:
        keys = jax.random.split(jax.random.fold_in(jax.random.key(counts[0]), counts[1]))
        memory, points = self._sampler.blank(keys[0]), self._sampler.space.samples(1, keys[0])
        if kept:
            memory, points = restored((memory, points), kept)
            practice = Practice._make([score.reshape(1)] * len(Practice._fields))
            memory = self._sampler.remember(memory, points, practice, keys[0])
        memory, points, _ = self._sampler.propose(memory, keys[1])
        return by_path((memory, points)), points[0]
