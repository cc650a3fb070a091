"""The embedder's encoding and pooling of sets of pairs, without most of the arithmetic.

The plain computation is `relu(concat(relu(x A + a), relu(y B + b)) J + j).max(over pairs)`.
The joint layer is a sum of one term for each side, so a side with a codebook encodes each
distinct vector once. Only the pair that wins a feature has any effect on it, so only winners
are differentiated. On a CPU, sets go through in blocks that fit in the cache.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp

from rteach.hardware import on_cpu
from rteach.process import Behavior

Pooling = Literal["max", "mean"]

_PAIRS_IN_CACHE = 1600
_NARROW = 8


class Side(NamedTuple):
    """One side's own layer, and its rows of the joint layer."""

    kernel: jax.Array  # [features, width]
    bias: jax.Array  # [width]
    joint: jax.Array  # [width, pooled]
    codebook: jax.Array | None  # [codes, features]

    def hidden(self, vectors: jax.Array) -> jax.Array:
        if len(self.kernel) > _NARROW:
            return jax.nn.relu(vectors @ self.kernel + self.bias)
        # A few multiply-adds fuse with the ReLU, where a matrix product would not.
        terms = (vectors[..., i, None] * row for i, row in enumerate(self.kernel))
        return jax.nn.relu(sum(terms, self.bias))

    def table(self, items: jax.Array, differentiated: bool) -> jax.Array | None:
        """Each code's term in the joint layer, if that is less work than encoding `items`."""
        if self.codebook is None or len(self.codebook) > items.size:
            return None
        # A look-up's gradient adds into the table, which a GPU does slowly or in any order.
        if differentiated and not on_cpu():
            return None
        return self.hidden(self.codebook) @ self.joint

    def vectors(self, items: jax.Array) -> jax.Array:
        return items if self.codebook is None else _rows(self.codebook, items)


def max_pool(sides: tuple[Side, Side], bias: jax.Array, sets: Behavior) -> jax.Array:
    """Encode each pair of `sets`, `[sets, pairs, ...]`, and pool to `[sets, pooled]`."""
    return jax.nn.relu(_highest(sides, bias, sets))


def mean_pool(sides: tuple[Side, Side], bias: jax.Array, sets: Behavior) -> jax.Array:
    """As `max_pool`, but every pair counts, so only the codebooks save work."""
    return jax.nn.relu(_Joint(sides, bias, sets, differentiated=True)(sets)).mean(axis=1)


POOLS = {"max": max_pool, "mean": mean_pool}


@jax.custom_jvp
def _highest(sides: tuple[Side, Side], bias: jax.Array, sets: Behavior) -> jax.Array:
    joint = _Joint(sides, bias, sets)
    return _in_blocks(lambda block: _peaks(joint(block)), sets)


@_highest.defjvp
def _highest_through_winners(primals: tuple, tangents: tuple) -> tuple[jax.Array, jax.Array]:
    sides, bias, sets = primals
    joint = _Joint(sides, bias, sets)

    def find_winners(block: Behavior) -> jax.Array:
        if not on_cpu():
            return joint(block).argmax(axis=1)
        products = joint.products(block)
        peaks = _peaks(joint(block, products))
        # On a CPU argmax is slow, and looking codes up again beats keeping the first result.
        block, peaks = jax.lax.optimization_barrier((block, peaks))
        position = jnp.arange(block.inputs.shape[1])[:, None]
        return jnp.where(joint(block, products) == peaks[:, None], position, 0).max(axis=1)

    winners = _in_blocks(find_winners, sets)

    def at_winners(sides: tuple[Side, Side], bias: jax.Array, sets: Behavior) -> jax.Array:
        terms = (_winning_term(*each, winners) for each in zip(sides, sets, strict=True))
        return sum(terms, bias)

    return jax.jvp(at_winners, primals, tangents)


class _Joint:
    """The joint layer, before its ReLU, for any block of some sets."""

    def __init__(
        self,
        sides: tuple[Side, Side],
        bias: jax.Array,
        sets: Behavior,
        differentiated: bool = False,
    ) -> None:
        self._sides, self._bias = sides, bias
        self._tables = [
            side.table(items, differentiated) for side, items in zip(sides, sets, strict=True)
        ]

    def products(self, block: Behavior) -> list[jax.Array]:
        """The costly part: the terms of the sides that have no table."""
        return [
            side.hidden(side.vectors(items)) @ side.joint
            for side, table, items in zip(self._sides, self._tables, block, strict=True)
            if table is None
        ]

    def __call__(self, block: Behavior, products: list[jax.Array] | None = None) -> jax.Array:
        tables = zip(self._tables, block, strict=True)
        rows = [_rows(table, items) for table, items in tables if table is not None]
        return sum(rows + (products or self.products(block)), self._bias)


def _winning_term(side: Side, items: jax.Array, winners: jax.Array) -> jax.Array:
    """The side's term in each feature, for the one pair that won that feature."""
    won = jax.vmap(_rows)(items, winners)
    if (table := side.table(items, differentiated=True)) is not None:
        return table.at[won, jnp.arange(table.shape[1])].get(mode="promise_in_bounds")
    # Given which hidden units are on, the term is linear, and its gradient is one matrix product.
    vectors = side.vectors(won).swapaxes(0, 1)
    on = (side.hidden(vectors) > 0).astype(side.joint.dtype)
    paths = jnp.vstack([side.kernel, side.bias]) * side.joint.T[:, None]
    slopes = jnp.einsum("fsw,fkw->fsk", on, paths)
    return ((slopes[..., :-1] * vectors).sum(axis=-1) + slopes[..., -1]).T


def _peaks(joint: jax.Array) -> jax.Array:
    """The maximum over pairs, or 0. Positive floats order as their bits, which reduce faster."""
    bits = jax.lax.bitcast_convert_type(jnp.maximum(joint, 0), jnp.int32)
    return jax.lax.bitcast_convert_type(bits.max(axis=1), jnp.float32)


def _rows(table: jax.Array, index: jax.Array) -> jax.Array:
    return table.at[index].get(mode="promise_in_bounds")


def _in_blocks(function: Callable[[Behavior], jax.Array], sets: Behavior) -> jax.Array:
    count, pairs = sets.inputs.shape[:2]
    size = max(1, _PAIRS_IN_CACHE // pairs)
    if not on_cpu() or count <= size:
        return function(sets)
    return jax.lax.map(
        lambda one: function(jax.tree.map(lambda x: x[None], one))[0], sets, batch_size=size
    )
