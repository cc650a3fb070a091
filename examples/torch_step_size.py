"""A saved teacher steers a PyTorch optimiser.

rteach compare step-size
python examples/torch_step_size.py runs/step-size
"""

import sys
import time

import numpy as np
import torch
from sklearn.datasets import load_digits

import rteach

pixels, labels = load_digits(return_X_y=True)
x, y = torch.tensor(pixels / 16, dtype=torch.float32), torch.tensor(labels)
STEPS, WATCHED = 400, slice(0, None, 14)
waits = []


def steps_to_fit(rate, seed, teacher=None):
    torch.manual_seed(seed)
    model = torch.nn.Sequential(torch.nn.Linear(64, 96), torch.nn.ReLU(), torch.nn.Linear(96, 10))
    optimiser = torch.optim.Adam(model.parameters(), rate)
    before = after = model(x).detach().numpy()
    for step in range(1, STEPS + 1):
        if teacher:
            began = time.perf_counter()
            rate = teacher.step_size(rate, before[WATCHED], after[WATCHED], labels[WATCHED])
            waits.append(time.perf_counter() - began)
            optimiser.param_groups[0]["lr"] = rate
        batch = torch.randint(len(y), (64,))
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(x[batch]), y[batch]).backward()
        optimiser.step()
        before, after = after, model(x).detach().numpy()
        if (after.argmax(axis=1) == labels).mean() >= 0.95:
            return step
    return STEPS


def main(run, seeds=30):
    teacher = rteach.load_teacher(run)
    print(f"Steps to 95% accuracy, at most {STEPS}: the mean and its standard error")
    for rate in (1e-4, 1e-3, 1e-2, 3e-2, 1e-1, 0.5):
        steps = np.array(
            [[steps_to_fit(rate, n, t) for n in range(seeds)] for t in (None, teacher)]
        )
        alone, taught = (f"{row.mean():.0f} ± {row.std() / seeds**0.5:.0f}" for row in steps)
        print(f"from {rate:g}: {alone} alone, {taught} taught")
    print(f"{1000 * np.median(waits):.2f} ms a call")


if __name__ == "__main__":
    main(sys.argv[1])
