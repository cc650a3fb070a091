import chex
import flax.linen as nn
import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.environments import spaces
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rteach.process import View
from rteach.students.distributions import Categorical, Gaussian
from rteach.students.networks import MLP
from rteach.students.ppo import PPO, PPOSettings, Sample, _orders, discounted_sums
from support import Bandit, OneWay, key


class Network(nn.Module):
    actions: int
    continuous: bool = False

    @nn.compact
    def __call__(self, x):
        policy, value = MLP((32,), self.actions)(x), MLP((32,), 1)(x)[:, 0]
        if self.continuous:
            log_std = self.param("log_std", nn.initializers.zeros, self.actions)
            policy = policy, jnp.broadcast_to(log_std, policy.shape)
        return policy, value


class TanhNetwork(nn.Module):
    @nn.compact
    def __call__(self, x):
        def tower(outputs):
            return nn.Sequential([nn.Dense(64), nn.tanh, nn.Dense(64), nn.tanh, nn.Dense(outputs)])

        return tower(2)(x), tower(1)(x)[:, 0]


def trained(env, network, codebook=None, **changes):
    settings = PPOSettings(**{"learning_rate": 0.01, "updates": 100, "frames": 64} | changes)
    ppo = PPO.of(env, network, settings, codebook)
    return ppo, jax.jit(lambda k: ppo.train(ppo.init(k), env.default_params, k))(key())


@pytest.mark.parametrize("numbered", [False, True])
def test_ppo_bootstraps_through_the_time_limit_from_the_last_observation(numbered):
    codebook = jnp.eye(2) if numbered else None
    ppo, agent = trained(OneWay(numbered=numbered), Network(1), codebook, discount=0.5)
    np.testing.assert_allclose(ppo.network.apply(agent.weights, jnp.eye(2))[1], [1, 2], atol=0.05)


def test_ppo_finds_the_best_action_and_does_not_bootstrap_past_a_termination():
    env = Bandit(lambda action: action == 2, spaces.Discrete(3))
    ppo, agent = trained(env, Network(3))
    assert ppo.score(agent, env.default_params, key()) > 0.9
    _, outputs = ppo.behavior(agent, View("values", 2), key())
    np.testing.assert_allclose(outputs, [[0, 0, 1]] * 2, atol=0.1)


def test_ppo_finds_the_best_continuous_action():
    env = Bandit(lambda action: -((action[0] - 0.4) ** 2), spaces.Box(-1, 1, (1,)))
    ppo, agent = trained(env, Network(1, continuous=True), learning_rate=0.003, updates=300)
    assert ppo.behavior(agent, View("actions", 1), key()).outputs.item() == pytest.approx(
        0.4, abs=0.1
    )


def test_ppo_balances_gymnaxs_cart_pole():
    env, params = gymnax.make("CartPole-v1")
    settings = PPOSettings(updates=150, environments=8, minibatches=4, normalise_advantages=True)
    ppo = PPO.of(env, TanhNetwork(), settings)
    life = jax.jit(lambda k: ppo.score(ppo.train(ppo.init(k), params, k), params, k))
    assert np.median([life(key(seed)) for seed in range(5)]) > 300  # at random, 22


@given(seed=st.integers(0, 1000), steps=st.sampled_from([1, 8, 13]))
def test_advantages_by_doubling_are_those_of_the_plain_recurrence(seed, steps):
    errors, decays = np.random.default_rng(seed).uniform(-1, 1, (2, steps, 3)).astype("f")
    decays, expected = decays.clip(min=0), [0]
    for error, decay in zip(errors[::-1], decays[::-1], strict=True):
        expected.insert(0, error + decay * expected[0])
    np.testing.assert_allclose(jax.jit(discounted_sums)(errors, decays), expected[:-1], atol=1e-5)


def test_each_epoch_has_its_own_shuffle_of_the_whole_rollout():
    orders = np.array(_orders(2000, 4, key()))
    assert (np.sort(orders) == np.arange(4)).all()
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    assert len(counts) == 24
    assert stats.chisquare(counts).pvalue > 0.001


@pytest.mark.parametrize("distinct", [1, 24, 25, 100])
def test_the_gradient_over_distinct_observations_equals_the_plain_one(distinct):
    rng = np.random.default_rng(0)
    codebook = jnp.asarray(rng.normal(size=(100, 5)), "f")
    env = OneWay(spaces.Discrete(3), numbered=True)
    ppo = PPO.of(env, Network(3), PPOSettings(), codebook)
    weights = jax.jit(ppo.init)(key()).weights
    codes = np.resize(rng.permutation(100)[:distinct], 128)
    batch = Sample(codes, rng.integers(3, size=128), *rng.normal(-1, 0.3, (3, 128)).astype("f"))
    gradient = jax.jit(PPO.gradient)
    plain = gradient(
        ppo.replace(codebook=None), weights, batch._replace(observation=codebook[codes])
    )
    chex.assert_trees_all_close(gradient(ppo, weights, batch), plain, rtol=1e-4, atol=1e-6)


def test_a_tabulated_policy_gives_the_same_student_as_the_network_itself():
    options = {"updates": 3, "discount": 0.5}
    _, tabulated = trained(OneWay(spaces.Discrete(3), True), Network(3), jnp.eye(2), **options)
    _, plain = trained(OneWay(spaces.Discrete(3)), Network(3), **options)
    chex.assert_trees_all_close(tabulated.weights, plain.weights, atol=1e-4)


def test_the_distributions_agree_with_scipy():
    logits, categorical = jnp.log(jnp.array([1.0, 3, 6])), Categorical(3)
    drawn = categorical.sample(logits, categorical.noise(key(), (20_000,)))
    np.testing.assert_allclose(np.bincount(drawn) / 20_000, [0.1, 0.3, 0.6], atol=0.01)
    assert categorical.log_prob(logits, 1) == pytest.approx(np.log(0.3))
    assert categorical.entropy(logits) == pytest.approx(stats.entropy([1, 3, 6]))
    moments, peer = (
        (jnp.array([1.0, 2]), jnp.log(jnp.array([0.5, 3]))),
        stats.norm([1, 2], [0.5, 3]),
    )
    assert Gaussian(2).log_prob(moments, jnp.zeros(2)) == pytest.approx(peer.logpdf(0).sum())
    assert Gaussian(2).entropy(moments) == pytest.approx(peer.entropy().sum())
