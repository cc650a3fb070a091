import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.environments import spaces
from hypothesis import given
from hypothesis import strategies as st

from rteach.process import View
from rteach.students.ddpg import DDPG, DDPGSettings
from rteach.students.experience import Experience
from rteach.students.networks import MLP
from rteach.students.rollouts import Step
from support import Bandit, OneWay, key

BOX = spaces.Box(0.0, 4.0, (1,))


def trained(env, reward_range=None):
    settings = DDPGSettings(
        learning_rate=0.003, cycles=600, batch_size=64, discount=0.5, action_penalty=0.0
    )
    ddpg = DDPG.of(env, MLP((32,), 1), MLP((64,), 1), settings, reward_range=reward_range)
    return ddpg, jax.jit(lambda k: ddpg.train(ddpg.init(k), env.default_params, k))(key())


@pytest.mark.parametrize(("reward_range", "values"), [(None, [1, 2]), ((0.0, 0.75), [0.75, 1.5])])
def test_ddpg_bootstraps_through_the_time_limit_and_clips_its_targets(reward_range, values):
    ddpg, agent = trained(OneWay(BOX), reward_range)
    places, found = ddpg.behavior(agent, View("values", 20, sharp=True), key())
    np.testing.assert_allclose(found[:, 0], places @ np.array(values), atol=0.05)


def test_ddpg_finds_the_best_action_and_does_not_bootstrap_past_a_termination():
    env = Bandit(lambda action: 1 - (action[0] - 3) ** 2 / 4, BOX)
    ddpg, agent = trained(env)
    assert ddpg.score(agent, env.default_params, key()) == pytest.approx(1, abs=0.03)
    assert ddpg.behavior(agent, View("values", 1, True), key()).outputs.item() == pytest.approx(
        1, abs=0.1
    )
    present, recorded = (ddpg.behavior(agent, View("actions", 50, r), key()) for r in (True, False))
    assert present.outputs.std() < 1e-5 < 0.2 < recorded.outputs.std()


add = jax.jit(Experience.add)


@given(seed=st.integers(0, 1000), rollouts=st.integers(1, 5))
def test_experience_normalises_by_all_it_has_seen_and_keeps_the_latest(seed, rollouts):
    seen = np.random.default_rng(seed).normal([5, 0], [2, 1e-4], (rollouts, 4, 2)).astype("f")
    experience, no = Experience.empty(jnp.zeros(2), jnp.zeros(1), capacity=10), np.zeros(4, bool)
    for each in seen:
        experience = add(experience, Step(each, np.zeros((4, 1)), np.zeros(4), each, no, no, no))
    seen = seen.reshape(-1, 2)
    expected = (seen - seen.mean(axis=0)) / np.maximum(seen.std(axis=0), 0.01)
    np.testing.assert_allclose(experience.normalise(seen), expected, atol=1e-4)
    assert experience.normalise(np.full(2, 1e3)).tolist() == [5, 5]
    drawn = experience.sample(500, key()).observation
    assert set(drawn[:, 0].tolist()) == set(seen[-10:, 0].tolist())
