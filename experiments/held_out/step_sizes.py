"""The shipped step-size teacher on held-out problems, beside tuned and tuning-free rules.

python experiments/held_out/step_sizes.py tune > experiments/held_out/tuned.csv
python experiments/held_out/step_sizes.py test > experiments/results/pretrained-step-size.csv
python experiments/held_out/step_sizes.py table
"""

import sys
from functools import cache, partial
from pathlib import Path

import jax
import numpy as np
import optax
import pandas as pd
from problems import HELD_OUT, PROBLEMS

import rteach

LIMIT = 1000  # steps; a student that has not arrived counts this many
TUNING_SEEDS, SEEDS = range(1000, 1004), range(10)
STARTS = {"tuned": 1, "low": 1 / 30, "high": 10}
HERE = Path(__file__).parent


def plain(problem, rate, weights):
    return problem.optimiser(rate), lambda state: weights


def prodigy(problem, rate, weights):
    return optax.contrib.prodigy(rate), lambda state: weights


def schedule_free(problem, rate, weights):
    averaged = partial(optax.contrib.schedule_free_eval_params, params=weights)
    return optax.contrib.schedule_free_adamw(rate), averaged


@cache
def programs(name, kind):
    """A new student, and one step. Each also gives every example's loss, and whether it is done."""
    problem = PROBLEMS[name]
    inputs, labels = problem.data()
    order = np.random.default_rng(0).permutation(len(labels))
    inputs, labels = jax.device_put((inputs[order], labels[order]))
    losses_of = problem.loss or optax.softmax_cross_entropy_with_integer_labels

    def measured(weights, state):
        outputs = problem.model.apply(kind(problem, 1.0, weights)[1](state), inputs)
        losses = losses_of(outputs, labels)
        if problem.loss:
            return (weights, state), losses, losses.mean() <= problem.goal
        return (weights, state), losses, (outputs.argmax(1) == labels).mean() >= problem.goal

    def start(seed):
        weights = problem.model.init(jax.random.key(seed), inputs[:1])
        return measured(weights, kind(problem, 1.0, weights)[0].init(weights))

    def step(student, rows, rate):
        def loss(weights):
            return losses_of(problem.model.apply(weights, inputs[rows]), labels[rows]).mean()

        weights, state = student
        optimiser = kind(problem, rate, weights)[0]
        changes, state = optimiser.update(jax.grad(loss)(weights), state, weights)
        return measured(optax.apply_updates(weights, changes), state)

    return jax.jit(start), jax.jit(step)


def steps_needed(name, seed, rate, kind=plain, schedule=None, teacher=None, limit=LIMIT):
    problem, generator = PROBLEMS[name], np.random.default_rng(seed)
    start, step = programs(name, kind)
    student, losses, _ = start(seed)
    before = after = np.asarray(losses)[: problem.probes]
    for age in range(limit):
        if teacher:
            rate = teacher.step_size(rate, before, after)
        rows = generator.integers(len(losses), size=problem.batch)
        student, losses, is_done = step(student, rows, rate * (schedule[age] if schedule else 1))
        before, after = after, np.asarray(losses)[: problem.probes]
        if not np.isfinite(after).all():
            break
        if is_done:
            return age + 1
    return LIMIT


def tune():
    """The best constant among rates a factor of √2 apart. Hopeless ones are cut short."""
    print("problem,rate,steps")
    for name in PROBLEMS:
        means = {}
        for spacing, reach in ((2, range(-10, 6, 2)), (1, (-1, 1)), (0.5, (-0.5, 0.5))):
            centre = 0 if spacing == 2 else min(means, key=means.get)
            for power in sorted((centre + each for each in reach), key=lambda p: abs(p + 5)):
                limit = int(min(LIMIT, 3 * min(means.values(), default=LIMIT)))
                runs = [steps_needed(name, n, 2.0**power, limit=limit) for n in TUNING_SEEDS]
                means[power] = np.mean(runs)
        best = min(means, key=means.get)
        print(f'"{name}",{2.0**best:.4g},{means[best]}', flush=True)


def test(methods):
    """Cosine gets the same three starts. Prodigy and schedule-free get optax's default rate."""
    cosine = optax.cosine_decay_schedule(1.0, LIMIT)(np.arange(LIMIT)).tolist()
    print("problem,method,start,seed,steps")
    for name, tuned, _ in pd.read_csv(HERE / "tuned.csv").itertuples(index=False):
        ways = {("prodigy", "default"): {"rate": 1.0, "kind": prodigy}}
        ways["schedule-free", "default"] = {"rate": 0.0025, "kind": schedule_free}
        ways["constant", "tuned"] = {"rate": tuned}
        for start, factor in STARTS.items():
            ways["cosine", start] = {"rate": tuned * factor, "schedule": cosine}
            ways["pretrained", start] = {"rate": tuned * factor}
        for (method, start), way in ways.items():
            is_needed = name in HELD_OUT or method in ("constant", "pretrained")
            if not is_needed or (methods and method not in methods):
                continue
            teacher = rteach.pretrained("step-size") if method == "pretrained" else None
            for seed in SEEDS:
                steps = steps_needed(name, seed, teacher=teacher, **way)
                print(f'"{name}",{method},{start},{seed},{steps}', flush=True)


def table():
    rows = pd.read_csv(HERE.parent / "results" / "pretrained-step-size.csv")
    means = rows.pivot_table("steps", "problem", ["method", "start"], sort=False)
    shares = means.div(means["constant", "tuned"], axis=0)
    for part in (shares[shares.index.isin(HELD_OUT)], shares[~shares.index.isin(HELD_OUT)]):
        part.loc["geometric mean"] = np.exp(np.log(part).mean())
        part["constant", "tuned"] = means["constant", "tuned"]
        print(part.dropna(axis=1, how="all").round(2).to_string())


if __name__ == "__main__":
    {"tune": tune, "test": partial(test, sys.argv[2:]), "table": table}[sys.argv[1]]()
