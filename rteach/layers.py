"""A layer that the thesis's teachers and students both use."""

import flax.linen as nn
import jax


class Layer(nn.Module):
    """A linear layer's kernel and bias, which start uniform in ±1/√fan-in."""

    width: int

    @nn.compact
    def __call__(self, fan_in: int) -> tuple[jax.Array, jax.Array]:
        def uniform(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
            return jax.random.uniform(key, shape, minval=-1, maxval=1) * fan_in**-0.5

        kernel = self.param("kernel", uniform, (fan_in, self.width))
        return kernel, self.param("bias", uniform, (self.width,))
