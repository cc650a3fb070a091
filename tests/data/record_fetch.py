"""Record trajectories of Gymnasium-Robotics' FetchReach, which the arm's tests compare with.

It needs an environment of its own:

    pip install gymnasium-robotics==1.4.2 mujoco==3.3.7
    python tests/data/record_fetch.py
"""

from pathlib import Path

import gymnasium
import gymnasium_robotics
import numpy as np

EPISODES, STEPS = 40, 50


def record(env, policy):
    actions, observations, goals = [], [], []
    for episode in range(EPISODES):
        seen, _ = env.reset(seed=episode)
        goals.append(seen["desired_goal"])
        for _ in range(STEPS):
            actions.append(policy(seen))
            seen, *_ = env.step(actions[-1])
            observations.append(seen["observation"])
    return {
        "actions": np.reshape(actions, (EPISODES, STEPS, -1)),
        "observations": np.reshape(observations, (EPISODES, STEPS, -1)),
        "goals": np.array(goals),
    }


def go_to_goal(seen):
    return np.append(np.clip((seen["desired_goal"] - seen["achieved_goal"]) / 0.05, -1, 1), 0)


if __name__ == "__main__":
    gymnasium.register_envs(gymnasium_robotics)
    env, rng = gymnasium.make("FetchReach-v4"), np.random.default_rng(0)
    policies = {"random": lambda seen: rng.uniform(-1, 1, 4), "go_to_goal": go_to_goal}
    arrays = {
        f"{name}_{kind}": array.astype(np.float32)
        for name, policy in policies.items()
        for kind, array in record(env, policy).items()
    }
    np.savez_compressed(Path(__file__).with_name("fetch_reach.npz"), **arrays)
