"""Time and memory of each command, from the command line and from Python. Linux only.

python experiments/command_speed.py

The command line pays for its imports. Python's figure is for the call alone, with a warm cache.
"""

import os
import time
from contextlib import chdir, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import rteach
from scaling import measured
from workloads import enlarge, grid

METHODS = "pe-tasks,learnability"
TEACH = "compare", "maze", "--methods", METHODS, "--seeds", 2
LEAVE = "--callback", f"{Path(__file__).resolve()}:leave"


def leave(metrics):
    """A callback that ends the command after its first round."""
    os._exit(0)


def stop(metrics):
    raise InterruptedError


def cases(folder, run):
    """A name, a command, its exit status, and the same in Python."""
    yield "compare", TEACH, 0, partial(rteach.compare, "maze", METHODS, 2, progress=False)
    key, value = "student.learning_rate", 0.25
    call = partial(rteach.evaluate, run, settings={key: value}, progress=False)
    yield "evaluate", ("evaluate", run, "--set", f"{key}={value}"), 0, call
    enlarge(run, folder / "large", 10_000)
    for seeds, path in {"2": run, "10,000": folder / "large"}.items():
        yield f"report, {seeds} seeds", ("report", path), 0, partial(rteach.report, path)
    for cells in (10, 500, 5000, 50_000):
        file, status = folder / f"{cells}.toml", 2 * (cells > 5000)
        file.write_text(grid(cells // 10))
        if cells == 10:
            measured("sweep", file, *LEAVE)  # so that the cache is warm
        name = f"sweep of {cells:,} cells, to its {'refusal' if status else 'first round'}"
        call = partial(rteach.sweep, file, callback=stop, progress=False)
        yield name, ("sweep", file, *LEAVE), status, call


def main(folder):
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder / "cache")
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.2"
    row = "| {} | {:.1f} s | {:.2f} GB |".format
    print(row("compare, cold cache", *measured(*TEACH, "--out", folder / "run")), "|")
    # All commands come first, since a child's peak memory starts at its parent's.
    rows = [
        (row(name, *measured(*command, status=status)), status, call)
        for name, command, status, call in cases(folder, folder / "run")
    ]
    rteach.compare("maze", "random", 1, out=folder / "imports", progress=False)
    for start, status, call in rows:
        began, expected = time.monotonic(), rteach.UsageError if status else InterruptedError
        with TemporaryDirectory() as empty, chdir(empty), suppress(expected):
            call()
        print(start, f"{time.monotonic() - began:.1f} s |", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(temporary))
