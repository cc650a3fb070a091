import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rteach.mdp.mdp import Transition
from rteach.teachers.replay import Replay
from support import key

STUDENTS, LIVES, ITERATIONS, STEPS, DISCOUNT = 2, 3, 4, 3, 0.5
add = jax.jit(Replay.add)
sample = jax.jit(lambda replay: replay.sample(4000, STEPS, DISCOUNT, key()))


@given(seed=st.integers(0, 10_000), steps=st.integers(1, 30))
def test_replay_draws_evenly_from_the_returns_of_a_plain_list_of_lives(seed, steps):
    rng = np.random.default_rng(seed)
    names = iter(range(1000))
    seen = np.float32([next(names) for _ in range(STUDENTS)])
    replay, lives = Replay.empty(seen, LIVES, ITERATIONS), [[] for _ in range(STUDENTS)]
    ages = np.zeros(STUDENTS, int)
    for _ in range(steps):
        terminated = rng.random(STUDENTS) < 0.3
        step = Transition(
            seen,
            rng.integers(9, size=STUDENTS),
            rng.integers(9, size=STUDENTS).astype("f"),
            np.float32([next(names) for _ in range(STUDENTS)]),
            terminated,
            ~terminated & (ages == ITERATIONS - 1),
        )
        replay = add(replay, step)
        for student, own in enumerate(lives):
            if ages[student] == 0:
                own.append([])
            own[-1].append(Transition(*(field[student] for field in step)))
        ages = np.where(step.ended, 0, ages + 1)
        seen = np.where(step.ended, np.float32([next(names), next(names)]), step.next_observation)

    expected = set()
    for life in (life for own in lives for life in own[-LIVES:]):
        for time, first in enumerate(life):
            ahead = life[time : time + STEPS]
            total = sum(DISCOUNT**n * step.reward for n, step in enumerate(ahead))
            discount = 0 if ahead[-1].terminated else DISCOUNT ** len(ahead)
            expected.add(
                (first.observation, first.action, total, discount, ahead[-1].next_observation)
            )
    drawn, counts = np.unique(np.stack(sample(replay), axis=1), axis=0, return_counts=True)
    assert set(map(tuple, drawn.tolist())) == {tuple(map(float, row)) for row in expected}
    np.testing.assert_allclose(counts, 4000 / len(expected), rtol=0.35)
