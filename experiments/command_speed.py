"""Time and memory of each command, from the command line and from Python. Linux only.

python experiments/command_speed.py

The command line pays for its imports. Python's figure is for the call alone, with a warm cache.
"""

import os
import time
from contextlib import chdir, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import rteach
from scaling import measured
from workloads import enlarge, grid

METHODS = "pe-tasks,learnability"
LEAVE = "--callback", f"{Path(__file__).with_name('scaling.py').resolve()}:leave"


def stop(metrics):
    raise InterruptedError


def compare(name, arguments, call=None, status=0):
    seconds, gigabytes = measured(*arguments, status=status)
    line = f"| {name} | {seconds:.1f} s | {gigabytes:.2f} GB |"
    if call:
        with TemporaryDirectory() as folder, chdir(folder):
            began = time.monotonic()
            with suppress(InterruptedError, *[rteach.UsageError] * bool(status)):
                call()
            line += f" {time.monotonic() - began:.1f} s"
    print(line, "|", flush=True)


def main(folder):
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder / "cache")
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.2"
    run, large, quiet = folder / "run", folder / "large", {"progress": False}
    teach = "compare", "maze", "--methods", METHODS, "--seeds", 2
    compare("compare, cold cache", (*teach, "--out", run))
    rteach.compare("maze", "random", 1, out=folder / "imports", **quiet)
    compare("compare", teach, lambda: rteach.compare("maze", METHODS, 2, **quiet))
    compare(
        "evaluate",
        ("evaluate", run, "--set", "student.learning_rate=0.25"),
        lambda: rteach.evaluate(run, settings={"student.learning_rate": 0.25}, **quiet),
    )
    enlarge(run, large, 10_000)
    for name, path in {"2": run, "10,000": large}.items():
        compare(f"report, {name} seeds", ("report", path), lambda path=path: rteach.report(path))
    for cells in (10, 500, 5000, 50_000):
        file, status = folder / f"{cells}.toml", 2 * (cells > 5000)
        file.write_text(grid(cells // 10))
        if cells == 10:
            measured("sweep", file, *LEAVE)  # so that the cache is warm
        compare(
            f"sweep of {cells:,} cells, to its {'refusal' if status else 'first round'}",
            ("sweep", file, *LEAVE),
            lambda file=file: rteach.sweep(file, callback=stop, **quiet),
            status,
        )


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(temporary))
