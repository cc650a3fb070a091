"""The devices at hand, and how many seeds they have the memory for."""

import os
from dataclasses import dataclass
from math import ceil, inf
from shutil import which
from subprocess import run
from typing import Self

import jax
import psutil

from rteach.errors import UsageError
from rteach.execution import container

_USABLE_MEMORY = 0.8


def cores() -> int:
    seen = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return ceil(min(seen, container.core_limit()))


@dataclass(frozen=True)
class Machine:
    platform: str
    kind: str
    devices: int
    cores: int
    device_memory: float
    """Bytes that a batch may use on each device."""
    host_memory: float
    """Bytes that all batches may use on the host, where checkpoints are made."""
    warning: str | None = None

    @classmethod
    def here(cls) -> Self:
        devices, platform = jax.local_devices(), jax.default_backend()
        total, free = (_USABLE_MEMORY * size for size in _host_memory())
        if platform == "cpu":
            return cls(
                "cpu", "CPU", len(devices), cores(), free / len(devices), free, _unused_gpu()
            )
        # A batch's size sets its rounding, so it must not depend on what happens to be free.
        memory = _USABLE_MEMORY * devices[0].memory_stats()["bytes_limit"]
        return cls(platform, devices[0].device_kind, len(devices), cores(), memory, total)

    def __str__(self) -> str:
        if self.platform != "cpu":
            return f"{self.devices} x {self.kind}"
        split = f" as {self.devices} devices" * (self.devices > 1)
        return f"{self.cores} CPU core{'s' * (self.cores > 1)}{split}"

    @property
    def workers(self) -> int:
        """Batches that can run at once."""
        return -(-self.cores // self.devices) if self.platform == "cpu" else 1

    def host_bytes(self, state: float, on_device: float) -> float:
        """Return the host's memory for a batch, from the bytes of one device's share of it.

        A checkpoint copies the state. From an accelerator, it is copied again to part the cells.
        """
        return self.devices * (state + (on_device if self.platform == "cpu" else state))

    def seeds_that_fit(self, state: float, on_device: float, what: str) -> int:
        """Return how many seeds fit on one device. Raise if none does.

        `state` is the bytes of one seed's state, and `on_device` also has its programs' own.
        """
        host = self.host_bytes(state, on_device)
        needed, usable = min(
            (on_device, self.device_memory), (host, self.host_memory), key=lambda m: m[1] / m[0]
        )
        if needed > usable:
            raise UsageError(
                f"one seed of {what} needs about {needed / 1e9:,.1f} GB and "
                f"{usable / 1e9:.1f} GB is free; lower teacher.replay_lives, teacher.batch_size "
                "or the sizes that you raised"
            )
        return int(usable // needed)

    def seeds_per_device(self, seeds: int, fit: int) -> int:
        """Batches of equal size, as few as fit. A CPU is fastest with a seed to each thread."""
        if self.platform == "cpu":
            return 1
        share = ceil(seeds / self.devices)
        return ceil(share / ceil(share / fit))


def _host_memory() -> tuple[float, float]:
    """The bytes in all, and those free. Slurm or a container may allow less than the node has."""
    per_cpu = int(os.environ.get("SLURM_MEM_PER_CPU", 0)) * cores()
    by_slurm = 2**20 * (int(os.environ.get("SLURM_MEM_PER_NODE", 0)) or per_cpu) or inf
    node, (total, free) = psutil.virtual_memory(), container.memory_limit()
    return min(node.total, total, by_slurm), min(node.available, free, by_slurm)


def _unused_gpu() -> str | None:
    if jax.config.values["jax_platforms"] == "cpu" or not which("nvidia-smi"):
        return None
    if not run(["nvidia-smi", "-L"], capture_output=True, check=False).stdout.startswith(b"GPU"):
        return None
    return (
        "This machine has an NVIDIA GPU, but JAX cannot use it, so this runs on the CPU. "
        "Install rteach's cuda13 or cuda12 extra, and check CUDA_VISIBLE_DEVICES."
    )
