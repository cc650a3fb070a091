"""The time of one call for advice, with 10 tasks or 1,000 examples.

python experiments/advice_speed.py
"""

import time
from functools import partial

import numpy as np

import rteach

CALLS = 500
draw = np.random.default_rng(0).random


def timed(name, call, arguments):
    times = []
    for _ in range(CALLS):
        given, began = arguments(), time.perf_counter()
        call(**given)
        times.append(time.perf_counter() - began)
    usual, mean = 1000 * np.median(times), 1000 * np.mean(times[2:])
    print(f"{name}: median {usual:.2f} ms, mean {mean:.2f} ms, compiling {sum(times[:2]):.1f} s")


def drawn(**shapes):
    return {name: draw(shape) for name, shape in shapes.items()}


for name in ("random", "tscl", "exp3s", "learnability", "plr", "odm", "pretrained"):
    timed(name, rteach.advisor(name).advise, partial(drawn, scores=10, success=10, errors=10))
many = partial(drawn, scores=100, success=100)
timed("pretrained, 100 tasks", rteach.pretrained("tasks").advise, many)
timed("alp-gmm", rteach.advisor("alp-gmm", 3).advise, partial(drawn, scores=()))
step_size = partial(rteach.pretrained("step-size").step_size, 0.01)
timed("step size, losses", step_size, partial(drawn, before=1000, after=1000))
logits = partial(drawn, before=(1000, 10), after=(1000, 10))
timed("step size, logits", partial(step_size, labels=np.arange(1000) % 10), logits)
