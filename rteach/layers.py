"""Parts of networks that teachers and students both use."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp

from rteach.hardware import on_cpu

_LONG_ROW, _PIECE = 131_072, 256  # on rows of 44,000, pieces gain nothing


class Layer(nn.Module):
    """A linear layer's kernel and bias, which start uniform in ±1/√fan-in."""

    width: int

    @nn.compact
    def __call__(self, fan_in: int) -> tuple[jax.Array, jax.Array]:
        def uniform(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
            return jax.random.uniform(key, shape, minval=-1, maxval=1) * fan_in**-0.5

        kernel = self.param("kernel", uniform, (fan_in, self.width))
        return kernel, self.param("bias", uniform, (self.width,))


def product(rows: jax.Array, kernel: jax.Array) -> jax.Array:
    """`rows @ kernel`. A CPU takes very long rows twice as fast in pieces that fit its cache."""
    if on_cpu() and len(rows) > 1 and len(kernel) >= _LONG_ROW:
        return _product_in_pieces(rows, kernel)
    return rows @ kernel


@jax.custom_jvp
def _product_in_pieces(rows: jax.Array, kernel: jax.Array) -> jax.Array:
    pieces, rest = divmod(len(kernel), _PIECE)

    def add(piece: jax.Array, total: jax.Array) -> jax.Array:
        cut = partial(jax.lax.dynamic_slice_in_dim, start_index=rest + piece * _PIECE)
        return total + cut(rows, slice_size=_PIECE, axis=-1) @ cut(kernel, slice_size=_PIECE)

    return jax.lax.fori_loop(0, pieces, add, rows[..., :rest] @ kernel[:rest])


# The loop's own derivative would add up a whole kernel of zeros for each piece.
_product_in_pieces.defjvps(
    lambda change, _, rows, kernel: change @ kernel, lambda change, _, rows, kernel: rows @ change
)


@jax.jit
def standardised(vectors: jax.Array) -> jax.Array:
    """With each feature's mean 0 and, unless it is constant, its deviation 1."""
    spread = vectors.std(axis=0)
    return (vectors - vectors.mean(axis=0)) / jnp.where(spread > 1e-6, spread, 1.0)
