"""A teacher steers a PyTorch optimiser, on Gaussian data and on digits.

python examples/torch_step_size.py                 # the shipped teacher
python examples/torch_step_size.py runs/step-size  # yours, from `rteach compare step-size`
"""

import sys
import time

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

import rteach

STEPS, SEEDS = 200, 20
pixels, digits = load_digits(return_X_y=True)
points = np.random.default_rng(1).standard_normal((1000, 10))
DATA = {"gaussian": (points, points.argmax(axis=1)), "digits": (pixels[:1000] / 16, digits[:1000])}
waits = []


def steps_to_fit(data, rate, seed, teacher=None):
    torch.manual_seed(seed)
    inputs, labels = DATA[data]
    x, y = torch.tensor(inputs, dtype=torch.float32), torch.tensor(labels)
    layers = nn.Linear(x.shape[1], 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU()
    model = nn.Sequential(*layers, nn.Linear(128, 10))
    optimiser = torch.optim.Adam(model.parameters(), rate)
    before = after = model(x).detach().numpy()
    for step in range(1, STEPS + 1):
        if teacher:
            began = time.perf_counter()
            rate = optimiser.param_groups[0]["lr"] = teacher.step_size(rate, before, after, labels)
            waits.append(time.perf_counter() - began)
        batch = torch.randint(len(y), (64,))
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(x[batch]), y[batch]).backward()
        optimiser.step()
        before, after = after, model(x).detach().numpy()
        if (after.argmax(axis=1) == labels).mean() >= 0.95:
            return step
    return STEPS


def main(run=None):
    torch.set_num_threads(1)  # the model is tiny
    teacher = rteach.load_teacher(run) if run else rteach.pretrained("step-size")
    print(f"Steps to 95% accuracy, at most {STEPS}: the mean and its standard error")
    for data in DATA:
        for rate in (1e-4, 1e-3, 5e-3, 2e-2, 0.5):
            runs = [[steps_to_fit(data, rate, n, t) for n in range(SEEDS)] for t in (None, teacher)]
            alone, taught = (f"{np.mean(r):.0f} ± {np.std(r) / SEEDS**0.5:.0f}" for r in runs)
            print(f"{data} from {rate:g}: {alone} alone, {taught} taught", flush=True)
    print(f"{1000 * np.median(waits):.2f} ms a call")


if __name__ == "__main__":
    main(*sys.argv[1:])
