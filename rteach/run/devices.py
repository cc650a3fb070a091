"""Putting seeds on devices, and compiling one seed's functions for a block of seeds."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import jax
import numpy as np
import psutil
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from rteach.batching import on_cpu
from rteach.errors import UsageError

# Cores go to seeds. An operation split over threads could also round by the number of cores.
CPU_OPTIONS = {
    "xla_cpu_multi_thread_eigen": False,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    "xla_cpu_prefer_vector_width": 512,
}
_USABLE_MEMORY = 0.8
_BY_SEED = PartitionSpec("seeds")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def describe() -> str:
    devices = jax.local_devices()
    if on_cpu():
        return f"{cores()} CPU cores" if cores() > 1 else "1 CPU core"
    return f"{len(devices)} x {devices[0].device_kind}"


def seeds_that_fit(seed_bytes: int, what: str) -> int:
    """How many seeds one device has the memory for."""
    devices = jax.local_devices()
    if on_cpu():
        memory = psutil.virtual_memory().available / len(devices)
    else:
        memory = devices[0].memory_stats()["bytes_limit"]
    if seed_bytes > (usable := _USABLE_MEMORY * memory):
        raise UsageError(
            f"one seed of {what} needs about {seed_bytes / 1e9:,.1f} GB and {usable / 1e9:.1f} GB "
            "is free; lower teacher.replay_lives, teacher.batch_size or the sizes that you raised"
        )
    return int(usable // seed_bytes)


@dataclass(frozen=True)
class Placement:
    """A block of seeds is sharded over the local devices, and vmapped on each."""

    per_device: int

    @classmethod
    def choose(cls, seeds: int, fit: int) -> "Placement":
        """Blocks of equal size, as few as fit. A CPU is fastest with a seed to each thread."""
        if on_cpu():
            return cls(1)
        share = -(-seeds // jax.local_device_count())
        blocks = -(-share // fit)
        return cls(-(-share // blocks))

    @property
    def width(self) -> int:
        return self.per_device * jax.local_device_count()

    def compile(self, function: Callable, shared: Any, *each: Any, donate: bool = False) -> Any:
        """Compile `function(shared, *each)`, given one seed's `each`, for a block of seeds.

        The result is reused for any `shared` of the same structure. With `donate`, it works in
        the memory of its last argument.
        """
        leaves, structure = jax.tree.flatten((shared, *each))
        types = tuple((np.shape(leaf), jax.dtypes.result_type(leaf)) for leaf in leaves)
        return _compile(self, function, structure, types, donate)


@lru_cache(maxsize=256)
def _compile(
    placement: Placement, function: Callable, structure: Any, types: tuple, donate: bool
) -> Any:
    mesh = Mesh(np.array(jax.local_devices()), ("seeds",))

    def on_device(shared: Any, *each: Any) -> Any:
        if placement.per_device > 1:
            return jax.vmap(lambda *one: function(shared, *one))(*each)
        result = function(shared, *jax.tree.map(lambda x: x[0], each))
        return jax.tree.map(lambda x: x[None], result)

    def widen(one: Any) -> jax.ShapeDtypeStruct:
        sharding = NamedSharding(mesh, _BY_SEED)
        return jax.ShapeDtypeStruct((placement.width, *one.shape), one.dtype, sharding=sharding)

    shared, *each = jax.tree.unflatten(structure, [jax.ShapeDtypeStruct(*type_) for type_ in types])
    specs = (PartitionSpec(), *[_BY_SEED] * len(each))
    program = jax.jit(
        jax.shard_map(on_device, mesh=mesh, in_specs=specs, out_specs=_BY_SEED, check_vma=False),
        donate_argnums=len(each) if donate else (),
        compiler_options=CPU_OPTIONS if on_cpu() else None,
    )
    return program.lower(shared, *jax.tree.map(widen, each)).compile()
