"""How a command's time and memory grow with cores and seeds. Linux only.

python experiments/scaling.py
"""

import os
import subprocess
import sys
import time
from tempfile import TemporaryDirectory

CORES = sorted(os.sched_getaffinity(0))[:2]


def measured(*arguments, cores=CORES, status=0):
    """Wall seconds and peak gigabytes of one command, in a new folder."""
    with TemporaryDirectory() as folder:
        command = ["taskset", "-c", ",".join(map(str, cores)), sys.executable, "-m", "rteach"]
        began = time.monotonic()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen([*command, *map(str, arguments)], cwd=folder, **quiet)
        _, ending, usage = os.wait4(process.pid, 0)
        assert os.waitstatus_to_exitcode(ending) == status, arguments
        return time.monotonic() - began, usage.ru_maxrss / 1e6


def main():
    print(f"--help: {min(measured('--help')[0] for _ in range(5)):.2f} s")
    teach = "compare", "maze", "--methods", "pe-actions"
    measured(*teach, "--seeds", 1)  # so that the cache is warm

    few, many = (measured(*teach, "--seeds", seeds) for seeds in (3, 30))
    print(f"3 seeds: {few[0]:.0f} s, {few[1]:.2f} GB; 30 seeds: {many[0]:.0f} s, {many[1]:.2f} GB")
    alone, _ = measured(*teach, "--seeds", 30, cores=CORES[:1])
    print(f"30 seeds on one core: {alone:.0f} s, {alone / many[0]:.2f} times as long")


if __name__ == "__main__":
    main()
