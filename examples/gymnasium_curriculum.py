"""A teacher picks where a NumPy Q-learner starts, on Gymnasium's frozen lake with no slipping.

python examples/gymnasium_curriculum.py
"""

from collections import Counter

import gymnasium
import numpy as np

import rteach

ITERATIONS, SEEDS = 300, 10
STARTS = [(6, 7), (7, 5), (4, 5), (3, 7), (6, 2), (1, 5), (3, 1), (0, 3), (0, 0)]  # the target last
lake = gymnasium.make("FrozenLake8x8-v1", is_slippery=False).unwrapped


def episode(values, start, generator, steps, learns=False):
    """Return whether the greedy student reaches the goal. It breaks ties at random."""
    state = lake.s = 8 * start[0] + start[1]
    for _ in range(50):
        best = np.flatnonzero(values[state] == values[state].max())
        action = best[generator.integers(len(best))]
        after, reward, ended, _, _ = lake.step(action)
        steps["training" if learns else "probing"] += 1
        if learns:
            values[state, action] = reward + 0.95 * values[after].max()
        if ended:
            return reward
        state = after
    return 0


def life(seed, teacher=None):
    """Return the environment steps that a student takes to solve the lake from its usual start."""
    values, generator, steps = np.zeros((64, 4)), np.random.default_rng(seed), Counter()
    for _ in range(ITERATIONS):
        start = STARTS[-1]
        if teacher:
            tries = [[episode(values, s, generator, steps) for _ in range(16)] for s in STARTS]
            success = np.mean(tries, axis=1)
            start = STARTS[teacher.advise(scores=success, success=success, descriptions=STARTS)]
        for _ in range(5):
            episode(values, start, generator, steps, learns=True)
        if values[0].any():  # The goal's value has reached the usual start.
            break
    return steps


if __name__ == "__main__":
    print("Environment steps to solve the lake: the mean and its standard error")
    teachers = {
        "no teacher": lambda seed: None,
        "learnability": lambda seed: rteach.advisor("learnability", seed=seed),
        "pretrained": lambda seed: rteach.pretrained("tasks"),
    }
    for name, make in teachers.items():
        lives = [life(seed, make(seed)) for seed in range(SEEDS)]
        for kind in ("training", "probing"):
            counts = [steps[kind] for steps in lives]
            print(
                f"{name}, {kind}: {np.mean(counts):.0f} ± {np.std(counts, ddof=1) / SEEDS**0.5:.0f}"
            )
