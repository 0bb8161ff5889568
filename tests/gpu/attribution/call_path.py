"""A JAX program, whose kernels get their Python call path."""

import jax
import jax.numpy as jnp


@jax.jit
def layer(x):
    return jnp.tanh(x @ x)


def train(x):
    # Enough to outweigh XLA's tuning, which runs on threads that have no Python stack.
    for _ in range(10_000):
        x = layer(x)
    return x


train(jnp.ones((2048, 2048))).block_until_ready()
