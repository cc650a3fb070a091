"""Philox keys on several devices.

Philox needs `lax.mulhi`, which XLA cannot partition in jax 0.11 ("Unable to convert MHLO
to StableHLO"). The same bits come from four products of half words.
"""

from functools import cache

import jax
import jax.numpy as jnp
from jax.interpreters import mlir


def high_word(x: jax.Array, y: jax.Array) -> jax.Array:
    assert jnp.issubdtype(x.dtype, jnp.unsignedinteger)
    half = 4 * x.dtype.itemsize
    low = 2**half - 1
    carried = (x >> half) * (y & low) + ((x & low) * (y & low) >> half)
    middle = (x & low) * (y >> half) + (carried & low)
    return (x >> half) * (y >> half) + (carried >> half) + (middle >> half)


@cache
def make_partitionable() -> None:
    mlir.register_lowering(jax.lax.mulhi_p, mlir.lower_fun(high_word, multiple_results=False))
