"""`method_speed.py`'s cases, here and in another checkout, taking turns on one core.

    git worktree add ../before a6e23ba
    python experiments/beside_release.py ../before maze:pe-tasks:default four-rooms:random:

A case is `CASE:METHOD:RECIPE`, with no recipe for a method that does not learn. A shared machine's
speed drifts by more than most changes do, so the two alternate, and each gives its median turn.
"""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

TURNS = 9
CHILD = f"""
import sys, numpy, method_speed
method_speed.SECONDS, usual = 0.1, method_speed.repeated

def in_turns(function):
    times = []
    for _ in range({TURNS}):
        input("ready\\n")
        times.append(usual(function))
    return numpy.median(times)

method_speed.repeated = in_turns
print(*method_speed.measured(*sys.argv[1].split(":")).values())
"""


def side_by_side(checkouts, case):
    """For each checkout, the CPU seconds to compile and the milliseconds for an iteration."""
    with ExitStack() as stack:
        children = []
        for root in checkouts:
            path = os.pathsep.join(str(root / part) for part in ("", "envs", "experiments"))
            pipes = {
                "stdin": subprocess.PIPE,
                "stdout": subprocess.PIPE,
                "text": True,
                "bufsize": 1,
            }
            command, environment = [sys.executable, "-P", "-c", CHILD, case], {"PYTHONPATH": path}
            child = subprocess.Popen(command, env=os.environ | environment, **pipes)
            children.append(stack.enter_context(child))
        lines = [child.stdout.readline() for child in children]
        for _ in range(TURNS):
            for number, child in enumerate(children):
                child.stdin.write("\n")
                lines[number] = child.stdout.readline()
    return [tuple(map(float, line.split())) for line in lines]


def main(other, *cases):
    print("| Case | There, ms | Here, ms | Ratio | Compiling there, s | Here, s |")
    for case in cases:
        checkouts = Path(other).resolve(), Path(__file__).resolve().parents[1]
        (compiled, before), (compiles, now) = side_by_side(checkouts, case)
        row = f"{before:.3g} | {now:.3g} | {now / before:.2f} | {compiled:.0f} | {compiles:.0f}"
        print(f"| `{case}` | {row} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
