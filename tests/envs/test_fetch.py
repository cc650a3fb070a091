import subprocess
import sys
from pathlib import Path

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rteach.config.plan import comparison_plan
from rteach.domains.fetch_reach import TASKS
from rteach_envs.fetch.linear import LinearArm
from rteach_envs.fetch.reach import START, FetchReach, ReachParams
from rteach_envs.fetch.rewrite import rewritten
from support import key

RECORDED = np.load(Path(__file__).parents[1] / "data" / "fetch_reach.npz")
ENV = FetchReach(LinearArm())
RESETS = jax.jit(jax.vmap(ENV.reset, (0, None)))


@pytest.mark.parametrize("domain", ["fetch-reach", "fetch-reach-linear"])
def test_the_gripper_follows_gymnasium_robotics(domain):
    env = comparison_plan(domain).process.learner.env

    def episode(goal, actions, controlled):
        def step(carry, action):
            seen, state = carry
            action = jnp.where(controlled, jnp.append((goal - seen[:3]) / 0.05, 0), action)
            seen, state, *_ = env.step_env(key(), state, action, env.default_params)
            return (seen, state), seen[:10]

        return jax.lax.scan(step, env.reset(key()), actions)[1]

    def both(kind):
        return np.concatenate([RECORDED[f"random_{kind}"], RECORDED[f"go_to_goal_{kind}"]])

    seen = jax.jit(jax.vmap(episode))(both("goals"), both("actions"), np.repeat([False, True], 40))
    errors = np.array(seen) - both("observations")
    at_random, controlled = np.split(1000 * np.linalg.norm(errors[..., :3], axis=-1), 2)
    assert controlled.max() < 10
    assert np.median(at_random) < 10
    assert np.median(np.linalg.norm(errors[:40, :, 5:8], axis=-1)) < 0.003  # of about 0.03


@pytest.mark.parametrize("task", range(10))
def test_goals_fill_their_shell_and_are_never_within_reach_at_the_start(task):
    offsets = np.array(RESETS(jax.random.split(key(), 4000), TASKS[task])[0][:, 10:]) - START
    far = [0.04, 0.06, 0.08, 0.10, 0.12, 0.15, 0.18, 0.21, 0.24, 0.15][task]
    near = far - 0.03 if 0 < task < 9 else 0
    np.testing.assert_allclose(np.abs(offsets).max(axis=0), far, atol=1e-3)
    np.testing.assert_allclose(np.abs(offsets).min(axis=0), near, atol=2e-3)
    assert np.linalg.norm(offsets, axis=1).min() > 0.05 - 1e-6
    assert len(np.unique(offsets > 0, axis=0)) == 8


def test_success_pays_nothing_and_ends_no_episode():
    seen, state = ENV.reset(key(), TASKS[2])
    rewards, ends = [], []
    for _ in range(50):
        action = jnp.append(jnp.sign(seen[10:] - seen[:3]) * 0.3, 1)
        seen, state, reward, terminated, truncated, _ = ENV.step(key(), state, action, TASKS[2])
        rewards.append(reward)
        ends.append((terminated, truncated))
    assert (rewards[0], rewards[-1]) == (-1, 0)
    assert ends == [(False, False)] * 49 + [(False, True)]


def test_the_hand_built_curriculum_is_an_even_ramp():
    ramp = comparison_plan("fetch-reach-linear").process.hand_built(None, np.arange(50), None)
    assert np.all(np.diff(ramp) >= 0)
    assert set(np.bincount(ramp, minlength=9)) == {5, 6}


@pytest.mark.parametrize(("backend", "removed"), [("cpu", "dot_general"), ("gpu", "while")])
def test_the_rewrites_change_no_result(backend, removed, monkeypatch):
    def function(a, b, trips):
        a = a.at[:, 1].set(b[0, 0, :4]).at[jnp.array([1, 1, 7])].add(a[0]).at[0, 2].mul(-2)
        joined = jnp.concatenate([a, jnp.stack([a[0], a[1]])])
        product = jax.jit(lambda x: jnp.einsum("ijk,kjl->jil", x, b))(joined)
        step = lambda carry: (carry[0] + 1, jnp.tanh(carry[1] @ b[0].T @ b[0]))  # noqa: E731
        least = a[0, 0][jnp.argmin(a[1, 2])], a.sum(axis=(0, 1)), (a > 0).any(axis=2)
        return least, jax.lax.while_loop(lambda carry: carry[0] < trips, step, (0, product))

    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    rng, fast = np.random.default_rng(0), rewritten(function, most_trips=3)
    a, b = jnp.array(rng.normal(size=(2, 3, 4)), "f"), jnp.array(rng.normal(size=(4, 3, 5)), "f")
    lowered = fast.lower(a, b, 2).as_text()
    assert removed not in lowered
    assert "stablehlo.scatter" not in lowered
    for trips in (0, 2, 3):
        chex.assert_trees_all_close(fast(a, b, trips), function(a, b, trips), rtol=1e-4, atol=1e-4)


def test_the_arm_moves_alike_under_an_accelerators_rewrite(monkeypatch):
    """One operation at a time, since XLA's CPU back end cannot compile the unrolled solver."""
    arm = comparison_plan("fetch-reach").process.learner.env.arm
    rest = arm.rest()
    state = (*rest[:3], rest.hand_position + 0.05, rest.hand_rotation)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    with jax.disable_jit():
        found = rewritten(arm._integrate, most_trips=2)(*state)
        expected = arm._integrate(*state)
    assert np.abs(expected[1]).max() > 0.1
    chex.assert_trees_all_close(found, expected, rtol=1e-3, atol=1e-3)


def test_a_goal_is_outside_the_tolerance_even_if_hardly_any_draw_is():
    offsets = RESETS(jax.random.split(key(), 50), ReachParams(far=0.029))[0][:, 10:] - START
    assert np.linalg.norm(offsets, axis=1).min() > 0.05 - 1e-6


def test_without_mujoco_only_fetch_reach_fails_and_says_what_to_install():
    program = """
import sys
sys.modules["mujoco"] = None
from rteach.config.plan import comparison_plan
print(comparison_plan("fetch-reach-linear").process.threshold)
comparison_plan("fetch-reach").process
"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ran.stdout == "0.9\n"
    assert "pip install mujoco-mjx" in ran.stderr.splitlines()[-1]
