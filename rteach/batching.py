"""Control flow that stays cheap under `vmap`.

Given a batched predicate, `lax.cond` runs both branches and `lax.while_loop` copies its whole
state at every step. Given one predicate for all lanes, they do neither.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

T = TypeVar("T")


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


@jax.custom_batching.custom_vmap
def in_any_lane(flag: jax.Array) -> jax.Array:
    """Whether `flag` holds in any lane of any enclosing `vmap`."""
    return flag


@in_any_lane.def_vmap
def _over_lanes(size: int, batched: Any, flag: jax.Array) -> tuple[jax.Array, bool]:
    return in_any_lane(flag.any()), False


def select(flag: jax.Array, chosen: T, otherwise: T) -> T:
    """`jnp.where` over two pytrees."""
    return jax.tree.map(lambda a, b: jnp.where(flag, a, b), chosen, otherwise)


def when(flag: jax.Array, compute: Callable[[], T], otherwise: T) -> T:
    """`compute()` where `flag` holds. It is not run at all unless some lane needs it."""
    return jax.lax.cond(
        in_any_lane(flag), lambda: select(flag, compute(), otherwise), lambda: otherwise
    )


def all_finite(tree: Any) -> jax.Array:
    floats = [leaf for leaf in jax.tree.leaves(tree) if jnp.issubdtype(leaf.dtype, jnp.inexact)]
    return jnp.array([jnp.isfinite(leaf).all() for leaf in floats], bool).all()
