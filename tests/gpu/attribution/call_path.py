"""A JAX program, whose kernels get their Python call path."""

import jax
import jax.numpy as jnp


@jax.jit
def layer(x):
    return jnp.tanh(x @ x)


def train(x):
    for _ in range(20):
        x = layer(x)
    return x


train(jnp.ones((2048, 2048))).block_until_ready()
