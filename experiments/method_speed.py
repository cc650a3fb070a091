"""CPU time to compile and to run every method under each recipe, at usual and large sizes.

python experiments/method_speed.py times.csv [CASE...] [--methods A,B]

Rows that the file already has are not measured again.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from rteach import UsageError
from rteach.config.methods import methods_of
from rteach.config.recipes import RECIPES
from rteach.domains import DOMAINS, loading
from teacher_step import compiled_block
from timing import cpu_seconds
from workloads import LARGE

CASES = {name: (name, {}) for name in DOMAINS} | LARGE
SECONDS = 0.5
# Few, so that costly students are timed quickly.
BRIEF = {"teacher.round_steps": 10}, {"domain.iterations": 10}


def repeated(function):
    """The mean CPU time of a call, after the first."""
    function()
    times = []
    while sum(times) < SECONDS:
        times.append(cpu_seconds(function)[0])
    return np.mean(times)


def training_seconds(block):
    """For one iteration of one student, with its share of the teacher's updates."""
    settings, training = block.job.trainer.settings, block.start()
    teacher, memory = training.teacher, training.teacher.memory
    ready = memory.replay.replace(added=memory.replay.added + settings.batch_size)
    training = training.replace(teacher=teacher.replace(memory=memory._replace(replay=ready)))

    def one_round():
        nonlocal training
        training = block.run("round", block.job.trainer, block.seed, training)
        assert block.share_done(training) < 1, "a finished teacher would take no time"

    return repeated(one_round) / settings.round_steps / settings.students


def testing_seconds(block):
    plan = block.job.plan
    iterations = plan.process.iterations * plan.settings["evaluation"].students
    return repeated(lambda: block.test(None)) / iterations


def measured(case, method, recipe):
    domain, settings = CASES[case]
    options = {"recipe": recipe or "default", "settings": settings | BRIEF[not recipe]}
    compiling, block = cpu_seconds(lambda: compiled_block(domain, method, 0, **options))
    seconds = (training_seconds if recipe else testing_seconds)(block)
    return {"compile_s": compiling, "iteration_ms": 1000 * seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--methods", type=lambda text: text.split(","))
    options = parser.parse_args()
    rows = pd.read_csv(options.file).fillna("").to_dict("records") if options.file.exists() else []
    for case in options.cases:
        methods = methods_of(loading.load(CASES[case][0]).domain)
        for method, recipe in product(options.methods or methods, ["", *RECIPES]):
            row = {"case": case, "method": method, "recipe": recipe}
            is_done = any(row.items() <= done.items() for done in rows)
            if is_done or methods[method].learns != bool(recipe):
                continue
            try:
                rows.append(row | measured(case, method, recipe))
            except UsageError as refusal:
                print(*row.values(), refusal)
                continue
            print(*rows[-1].values(), flush=True)
            pd.DataFrame(rows).to_csv(options.file, index=False, float_format="%.3g")


if __name__ == "__main__":
    main()
