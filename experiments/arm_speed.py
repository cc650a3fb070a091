"""Steps per second of the MJX arm on one core, beside Gymnasium-Robotics' FetchReach.

The peer needs an older MuJoCo, and so an environment of its own:

    python -m venv peer && peer/bin/pip install gymnasium-robotics==1.4.2 mujoco==3.3.7
    python experiments/arm_speed.py peer/bin/python
"""

import sys

import jax

from rteach_envs.fetch.mjx import MJXArm
from rteach_envs.fetch.reach import FetchReach
from timing import KEY, cpu_seconds, printed_number

STEPS = 500
PEER = """
import time, gymnasium, gymnasium_robotics, numpy as np
env = gymnasium.make("FetchReach-v4").unwrapped
actions = np.random.default_rng(0).uniform(-1, 1, (100, 50, 4))
began = time.process_time()
for episode in actions:
    env.reset()
    for action in episode:
        env.step(action)
print(5000 / (time.process_time() - began))
"""


def main(peer_python):
    env = FetchReach(MJXArm())

    def play(key):
        def step(state, key):
            action = jax.random.uniform(key, (4,), minval=-1)
            observation, state, *_ = env.step(key, state, action)
            return state, observation

        return jax.lax.scan(step, env.reset(key)[1], jax.random.split(key, STEPS))[1]

    peer = printed_number(peer_python, "-c", PEER)
    print(f"jax {jax.__version__}; Gymnasium-Robotics: {peer:,.0f} steps/s")
    for arms in (80, 1):  # a score, and a training rollout
        keys = jax.random.split(KEY, arms)
        compiling, program = cpu_seconds(lambda k: jax.jit(jax.vmap(play)).lower(k).compile(), keys)
        speed = arms * STEPS / min(cpu_seconds(program, keys)[0] for _ in range(3))
        print(
            f"{arms} arms: {speed:,.0f} steps/s, {speed / peer:.1f}x; compiling {compiling:.0f} s"
        )


if __name__ == "__main__":
    main(sys.argv[1])
