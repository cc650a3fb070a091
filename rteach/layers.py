"""Parts of networks that teachers and students both use."""

import flax.linen as nn
import jax
import jax.numpy as jnp


class Layer(nn.Module):
    """A linear layer's kernel and bias, which start uniform in ±1/√fan-in."""

    width: int

    @nn.compact
    def __call__(self, fan_in: int) -> tuple[jax.Array, jax.Array]:
        def uniform(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
            return jax.random.uniform(key, shape, minval=-1, maxval=1) * fan_in**-0.5

        kernel = self.param("kernel", uniform, (fan_in, self.width))
        return kernel, self.param("bias", uniform, (self.width,))


@jax.jit
def standardised(vectors: jax.Array) -> jax.Array:
    """With each feature's mean 0 and, unless it is constant, its deviation 1."""
    spread = vectors.std(axis=0)
    return (vectors - vectors.mean(axis=0)) / jnp.where(spread > 1e-6, spread, 1.0)
