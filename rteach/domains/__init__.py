"""The built-in domains: an environment, a student, its tasks and their settings."""

# Each is imported only when it is used.
DOMAINS = {
    "maze": ("maze:DOMAIN", "where a tabular Q-learning or SARSA student starts in a maze"),
    "four-rooms": ("four_rooms:DOMAIN", "where a convolutional PPO student starts in MiniGrid"),
    "fetch-reach": ("fetch_reach:MJX", "how far a DDPG student's goals are, for an arm on MJX"),
    "fetch-reach-linear": ("fetch_reach:LINEAR", "the same, on a linear model of the arm"),
    "random-mazes": ("random_mazes:DOMAIN", "as maze, but every student has a new maze"),
    "cliff-world": ("cliff_world:DOMAIN", "where Q-learning and SARSA students start, by a cliff"),
    "step-size": ("step_size:DOMAIN", "whether a classifier's step size is halved or doubled"),
    "sampling": ("sampling:DOMAIN", "which source of data a classifier trains on next"),
}
