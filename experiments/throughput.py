"""Whole commands on this machine's accelerator, beside its own cores, each from a cold cache.

    python experiments/throughput.py

It ends within nine minutes: each command has a limit, and one that meets it is reported as over
that limit. With no accelerator there is nothing to compare, but `--small` runs every case on the
CPU, cut down, as a check of the script.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pandas as pd
from scipy.stats import ttest_ind

ON_A_CPU = Path(__file__).with_name("results")
BUDGET_SECONDS = 520
SMALL = {"teacher.episodes": 2, "teacher.round_steps": 2, "domain.iterations": 2}


class Timed(NamedTuple):
    seconds: float
    aucs: pd.Series | None  # None if it was stopped at its limit

    def __str__(self):
        return f"{'over ' * (self.aucs is None)}{self.seconds:.0f} s"

    def per(self, other):
        """This time over the other's, in words."""
        if other.aucs is None:
            return "unknown"
        return f"{'over ' * (self.aucs is None)}{self.seconds / other.seconds:.1f}"


def timed(sweep, limit, platform=None):
    """Run a sweep file's text, or stop it after `limit` seconds."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "case.toml").write_text(sweep)
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(folder / "cache")}
        environment |= {"JAX_PLATFORMS": platform} if platform else {}
        command = [
            sys.executable,
            "-m",
            "rteach",
            "sweep",
            folder / "case.toml",
            "--out",
            folder / "out",
        ]
        began = time.monotonic()
        try:
            ran = subprocess.run(
                command, env=environment, capture_output=True, text=True, timeout=limit
            )
        except subprocess.TimeoutExpired:
            return Timed(limit, None)
        if ran.returncode:
            sys.exit(ran.stderr)
        return Timed(time.monotonic() - began, pd.read_csv(folder / "out/seeds.csv").auc)


def agreement(aucs, domain, method):
    if aucs is None:
        return "no AUC"
    usual = pd.read_csv(ON_A_CPU / f"{domain}.csv").query("method == @method").auc
    p = ttest_ind(aucs, usual, equal_var=False).pvalue
    return f"AUC {aucs.mean():.1f}, against {usual.mean():.1f} on a CPU (Welch's p = {p:.2f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--small", action="store_true")
    small, deadline = parser.parse_args().small, time.monotonic() + BUDGET_SECONDS
    # A child is asked, since this process must leave the device's memory alone.
    ask = "import jax; print(jax.default_backend(), jax.devices()[0].device_kind)"
    platform, kind = subprocess.check_output([sys.executable, "-c", ask], text=True).split(None, 1)
    if platform == "cpu" and not small:
        sys.exit("Not timed on a GPU: JAX finds none here.")
    cores = len(os.sched_getaffinity(0))
    print(f"{kind.strip()}, beside {cores} cores", flush=True)

    def run(domain, method, seeds, limit, platform=None, grid=""):
        settings = "".join(f"{key} = {value}\n" for key, value in SMALL.items()) * small
        sweep = (
            f'domains = "{domain}"\nmethods = "{method}"\nseeds = {2 if small else seeds}\n'
            f"tuning_seeds = 0\n[set]\n{settings}[grid]\n{grid}"
        )
        left = max(0, deadline - time.monotonic())
        return timed(sweep, None if small else min(limit, left), platform)

    maze = run("maze", "pe-actions", 1000, 90)
    print(f"1,000 Maze pe-actions teachers: {maze}; {agreement(maze.aucs, 'maze', 'pe-actions')}")
    rooms = run("four-rooms", "pe-tasks", 30, 120)
    print(f"30 Four Rooms pe-tasks: {rooms}; {agreement(rooms.aucs, 'four-rooms', 'pe-tasks')}")
    grid = "teacher.learning_rate = [5e-4, 1e-3, 2e-3, 4e-3]\nteacher.discount = [0.9, 0.95, 0.99]"
    one, twelve = (run("maze", "pe-actions", 5, 75, grid=text) for text in ("", grid))
    print(f"5 seeds of one cell: {one}; of 12 cells: {twelve}, or {twelve.per(one)} times as long")

    # The cores would take too long over 1,000 teachers, and their time is linear in the seeds.
    few, more = (run("maze", "pe-actions", n * cores, 80, "cpu") for n in (1, 4))
    if few.aucs is not None and more.aucs is not None:
        each = (more.seconds - few.seconds) / (3 * cores)
        whole = Timed(few.seconds + each * (1000 - cores), more.aucs)
        print(
            f"Maze on the cores: {few} for {cores} seeds and {more} for {4 * cores}, so by "
            f"extrapolation {whole} for 1,000: {whole.per(maze)} times as long"
        )
    else:
        print(f"Maze on the cores: {few} for {cores} seeds and {more} for {4 * cores}")
    on_cores = run("four-rooms", "pe-tasks", 30, BUDGET_SECONDS, "cpu")
    print(f"Four Rooms on the cores: {on_cores}, or {on_cores.per(rooms)} times as long")


if __name__ == "__main__":
    main()
