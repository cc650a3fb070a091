"""CPU time of a thesis-recipe teacher step, and of a default-recipe seed, beside the yardstick.

pip install torch minigrid torch-ac
python experiments/teacher_step.py maze
python experiments/teacher_step.py four-rooms
"""

import argparse
import sys
from concurrent.futures import wait
from pathlib import Path
from statistics import mean, median

from rteach.run.block import Block
from rteach.run.job import Job

from rteach.config.plan import comparison_plan
from timing import cpu_seconds, printed_number

ROUND_STEPS = {"maze": 500, "four-rooms": 50}
REPEATS = 3


def compiled_block(domain, method, seed, **options):
    block = Block(Job(comparison_plan(domain, method, **options), method), 1, [seed])
    wait(block.compilations.values())
    return block


def whole_seed(block):
    training = block.start()
    while block.share_done(training) < 1:
        training = block.advance(training)
    return block.test(block.trained(training))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("domain", choices=ROUND_STEPS)
    parser.add_argument("--seeds", type=int, default=0, help="default-recipe seeds to time")
    parser.add_argument("--yardstick", default=Path(__file__).with_name("yardstick.py"))
    options = parser.parse_args()

    steps = ROUND_STEPS[options.domain]
    settings = {"teacher.round_steps": steps}
    compiling, block = cpu_seconds(
        lambda: compiled_block(options.domain, "pe-values", 0, recipe="thesis", settings=settings)
    )
    training = block.start()
    while (
        training.record.steps[0] < block.job.trainer.settings.batch_size
    ):  # until every step updates
        training = block.advance(training)
    theirs, ours = [], []
    for _ in range(REPEATS):
        theirs.append(printed_number(sys.executable, options.yardstick, options.domain))
        seconds, training = cpu_seconds(block.advance, training)
        ours.append(1000 * seconds / steps)
    yardstick, step = median(theirs), median(ours)
    print(f"yardstick: {yardstick:.1f} ms a step")
    print(f"thesis pe-values: {step:.2f} ms, 1/{yardstick / step:.1f}; compiling {compiling:.0f} s")

    for method in ("pe-actions", "pe-tasks") if options.seeds else ():
        compiling, _ = cpu_seconds(compiled_block, options.domain, method, 0)
        blocks = (compiled_block(options.domain, method, n) for n in range(options.seeds))
        seed = mean(cpu_seconds(whole_seed, block)[0] for block in blocks)
        print(
            f"default {method}: {seed:.2f} s a seed, {1000 * seed / yardstick:.0f} yardstick "
            f"steps; compiling {compiling:.0f} s"
        )


if __name__ == "__main__":
    main()
