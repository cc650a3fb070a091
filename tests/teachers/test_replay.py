import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rteach.mdp.mdp import Transition
from rteach.mdp.trials import TaskHistory, TaskStates
from rteach.process import Behavior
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
    ages, first = np.zeros(STUDENTS, int), np.ones(STUDENTS, bool)
    for _ in range(1 + steps):
        terminated = ~first & (rng.random(STUDENTS) < 0.3)
        step = Transition(
            seen,
            rng.integers(9, size=STUDENTS),
            rng.integers(9, size=STUDENTS).astype("f"),
            np.float32([next(names) for _ in range(STUDENTS)]),
            terminated,
            ~terminated & (ages == ITERATIONS),
            first,
        )
        replay = add(replay, step)
        for student, own in enumerate(lives):
            if first[student]:
                own.append([])
            else:
                own[-1].append(Transition(*(field[student] for field in step)))
        ages, first, seen = np.where(step.ended, 0, ages + 1), step.ended, step.next_observation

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


def test_task_states_are_stored_in_half_their_size_to_three_digits_at_any_scale():
    floats = np.float32(np.geomspace(1e-30, 1e30, 24)).reshape(1, 2, 12)
    codes, history = np.uint8([[[7], [255]]]), TaskHistory(*[floats] * 3)
    states = TaskStates(Behavior(codes, -floats), history, floats, np.zeros((1, 0), "f"))
    replay, no = Replay.empty(states, 1, 1), np.array([False])
    for first in (~no, no):
        replay = replay.add(
            Transition(states, np.int32([0]), np.float32([0]), states, no, no, first)
        )
    assert sum(x.nbytes for x in jax.tree.leaves(replay.observations)) == 2 * (2 + floats.nbytes)
    drawn = replay.sample(1, 1, 1.0, key()).observation
    np.testing.assert_array_equal(drawn.behavior.inputs, codes)
    np.testing.assert_allclose((drawn.features, -drawn.behavior.outputs), [floats] * 2, rtol=2**-8)
