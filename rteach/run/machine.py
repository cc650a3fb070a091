"""The devices at hand, and how many seeds they have the memory for."""

import os
from dataclasses import dataclass
from shutil import which
from subprocess import run

import jax
import psutil

from rteach.errors import UsageError

_USABLE_MEMORY = 0.8


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Machine:
    platform: str
    kind: str
    devices: int
    cores: int
    memory: float  # bytes for each device
    warning: str | None = None

    @classmethod
    def here(cls) -> "Machine":
        devices, platform = jax.local_devices(), jax.default_backend()
        if platform != "cpu":
            memory = devices[0].memory_stats()["bytes_limit"]
            return cls(platform, devices[0].device_kind, len(devices), cores(), memory)
        memory = _free_memory() / len(devices)
        return cls(platform, "CPU", len(devices), cores(), memory, _unused_gpu())

    def __str__(self) -> str:
        if self.platform != "cpu":
            return f"{self.devices} x {self.kind}"
        split = f" as {self.devices} devices" * (self.devices > 1)
        return f"{self.cores} CPU core{'s' * (self.cores > 1)}{split}"

    @property
    def workers(self) -> int:
        """Blocks of seeds that can run at once."""
        return -(-self.cores // self.devices) if self.platform == "cpu" else 1

    def seeds_that_fit(self, seed_bytes: int, what: str) -> int:
        """On one device."""
        if seed_bytes > (usable := _USABLE_MEMORY * self.memory):
            raise UsageError(
                f"one seed of {what} needs about {seed_bytes / 1e9:,.1f} GB and "
                f"{usable / 1e9:.1f} GB is free; lower teacher.replay_lives, teacher.batch_size "
                "or the sizes that you raised"
            )
        return int(usable // seed_bytes)

    def seeds_per_device(self, seeds: int, fit: int) -> int:
        """Blocks of equal size, as few as fit. A CPU is fastest with a seed to each thread."""
        if self.platform == "cpu":
            return 1
        share = -(-seeds // self.devices)
        blocks = -(-share // fit)
        return -(-share // blocks)


def _free_memory() -> float:
    """Slurm may give a job far less than its node has free."""
    per_cpu = int(os.environ.get("SLURM_MEM_PER_CPU", 0)) * cores()
    allowed = 2**20 * (int(os.environ.get("SLURM_MEM_PER_NODE", 0)) or per_cpu)
    return min(psutil.virtual_memory().available, allowed or float("inf"))


def _unused_gpu() -> str | None:
    if jax.config.values["jax_platforms"] == "cpu" or not which("nvidia-smi"):
        return None
    if not run(["nvidia-smi", "-L"], capture_output=True, check=False).stdout.startswith(b"GPU"):
        return None
    return (
        "This machine has an NVIDIA GPU, but JAX cannot use it, so this runs on the CPU. "
        "Install rteach's cuda13 or cuda12 extra, and check CUDA_VISIBLE_DEVICES."
    )
