import flax.linen as nn
import jax
import numpy as np
import pytest
from minigrid.core.grid import Grid
from minigrid.core.world_object import Goal, Wall
from minigrid.envs import EmptyEnv
from minigrid.wrappers import FullyObsWrapper, ImgObsWrapper

from rteach.config.plan import comparison_plan
from rteach_envs.four_rooms import THESIS_ROOMS, FourRooms
from rteach_envs.layout import Layout
from support import key

OBLONG = "########\n#0.#..G#\n#..1...#\n#2.#...#\n########"


class Peer(EmptyEnv):
    """The real MiniGrid, on a layout."""

    def __init__(self, rows, mark, direction):
        super().__init__(max_steps=40)
        self.rows, self.mark, self.direction = rows, mark, direction
        self.width, self.height = len(rows[0]), len(rows)

    def _gen_grid(self, width, height):
        self.grid, self.agent_dir = Grid(width, height), self.direction
        for y, row in enumerate(self.rows):
            for x, mark in enumerate(row):
                self.grid.set(x, y, {"#": Wall(), "G": Goal()}.get(mark))
                if mark == self.mark:
                    self.agent_pos = (x, y)


@pytest.mark.parametrize("text", [THESIS_ROOMS, OBLONG])
def test_observations_rewards_and_endings_equal_minigrids(text):
    layout, rng = Layout.parse(text), np.random.default_rng(0)
    env, endings, directions = FourRooms(layout), set(), set()
    for episode in range(100):
        start = episode % len(layout.starts)
        params = env.default_params.replace(start=start)
        seen, state = env.reset(key(episode), params)
        directions.add(direction := int(state.pose) % 4)
        peer = ImgObsWrapper(
            FullyObsWrapper(Peer(layout.rows, list(layout.starts)[start], direction))
        )
        np.testing.assert_array_equal(seen, peer.reset()[0])
        ending = (False, False)
        while not any(ending):
            action = int(rng.choice(3, p=[0.2, 0.2, 0.6]))
            expected, paid, *ending, _ = peer.step(action)
            _, state, reward, terminated, truncated, info = env.step(key(), state, action, params)
            np.testing.assert_array_equal(info["final_observation"], expected)
            assert (float(reward), [terminated, truncated]) == (
                pytest.approx(paid, abs=1e-6),
                ending,
            )
        endings.add(tuple(ending))
    assert endings >= {(True, False), (False, True)}
    assert directions == {0, 1, 2, 3}


def test_the_student_is_the_stated_convolutional_network():
    ppo = comparison_plan("four-rooms").process.learner
    weights, grids = jax.jit(ppo.init)(key()).weights, ppo.codebook
    assert len(np.unique(grids, axis=0)) == 160
    assert round(sum(leaf.size for leaf in jax.tree.leaves(weights)), -2) == 43_700

    def convolve(x, name):
        layer = weights["params"][name]
        kernel = layer["kernel"].reshape(2, 2, x.shape[-1], -1)
        conv = nn.Conv(kernel.shape[-1], (2, 2), padding="VALID")
        return nn.relu(conv.apply({"params": layer | {"kernel": kernel}}, x))

    def dense(x, name):
        np.testing.assert_allclose(
            np.linalg.norm(weights["params"][name]["kernel"], axis=0), 1, 1e-5
        )
        return x @ weights["params"][name]["kernel"] + weights["params"][name]["bias"]

    x = nn.max_pool(convolve(grids, "Layer_0"), (2, 2), (2, 2))
    x = convolve(convolve(x, "Layer_1"), "Layer_2").reshape(160, 256)
    logits, values = jax.jit(ppo.network.apply)(weights, grids)
    np.testing.assert_allclose(logits, dense(nn.tanh(dense(x, "Dense_0")), "Dense_1"), atol=1e-5)
    np.testing.assert_allclose(
        values, dense(nn.tanh(dense(x, "Dense_2")), "Dense_3")[:, 0], atol=1e-5
    )
