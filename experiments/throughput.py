"""Teachers a second on whatever devices JAX has, and whether their AUCs agree with a CPU's.

python experiments/throughput.py
python experiments/throughput.py maze --method pe-actions --seeds 1 30
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from scipy.stats import ttest_ind

SEEDS = {"maze": [1, 30, 256, 1000], "four-rooms": [30], "fetch-reach": [30]}
ON_A_CPU = Path(__file__).with_name("results")


def timed(folder, *arguments):
    """One whole command, with nothing compiled beforehand."""
    command = [
        sys.executable,
        "-m",
        "rteach",
        "compare",
        *map(str, arguments),
        "--out",
        folder / "run",
    ]
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(folder / "cache")}
    began = time.monotonic()
    ran = subprocess.run(command, env=environment, capture_output=True, text=True)
    if ran.returncode:
        sys.exit(ran.stderr)
    devices = ran.stderr.partition("Running on ")[2].partition(",")[0]
    return time.monotonic() - began, devices, pd.read_csv(folder / "run/seeds.csv").auc


def cpu_aucs(domain, method):
    if not (file := ON_A_CPU / f"{domain}.csv").exists():
        return pd.Series(dtype=float)
    return pd.read_csv(file).query("method == @method").auc


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("domains", nargs="*", default=list(SEEDS))
    parser.add_argument("--method", default="pe-tasks")
    parser.add_argument("--seeds", nargs="+", type=int)
    options = parser.parse_args()

    print("| Domain | Devices | Seeds | Seconds | Seeds a second | AUC | On a CPU | p |")
    print("| --- | --- | --: | --: | --: | --: | --: | --: |")
    for domain in options.domains:
        usual = cpu_aucs(domain, options.method)
        for seeds in options.seeds or SEEDS.get(domain, [30]):
            with TemporaryDirectory() as folder:
                line = domain, "--methods", options.method, "--seeds", seeds
                seconds, devices, aucs = timed(Path(folder), *line)
            is_testable = min(len(aucs), len(usual)) > 1
            p = f"{ttest_ind(aucs, usual, equal_var=False).pvalue:.2f}" if is_testable else "-"
            cells = [domain, devices, seeds, f"{seconds:.0f}", f"{seeds / seconds:.3f}"]
            cells += [f"{aucs.mean():.1f}", f"{usual.mean():.1f}", p]
            print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
