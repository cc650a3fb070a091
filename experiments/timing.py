"""What the benchmarks share. Import it first: it keeps the process and its children on one core."""

import os
import subprocess
import time

if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
os.environ["JAX_PLATFORMS"] = "cpu"

import jax

KEY = jax.random.key(0, impl="philox4x32")


def cpu_seconds(function, *arguments):
    """The CPU time of a call, and its result."""
    began = time.process_time()
    result = jax.block_until_ready(function(*arguments))
    return time.process_time() - began, result


def printed_number(*command):
    """The number that a command prints last."""
    return float(subprocess.check_output(list(map(str, command)), text=True).split()[-1])
