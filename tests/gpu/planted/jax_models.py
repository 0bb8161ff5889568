"""A stack of gated layers in JAX, trained with optax."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from clock import Clock, run

WIDTH, LAYERS, ROWS = 4096, 2, 16384


def loss_of(layers, x):
    for gate, up, down in layers:
        normal = x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-3)
        x = x + (jax.nn.silu(normal @ gate) * (normal @ up)) @ down
    return jnp.mean(jnp.square(x), dtype=jnp.float32)


def train(clock, rows_by_step, steps_ahead):
    optimizer = optax.sgd(1e-3, momentum=0.9)

    @jax.jit
    def train_step(layers, state, x):
        loss, gradients = jax.value_and_grad(loss_of)(layers, x)
        updates, state = optimizer.update(gradients, state)
        return optax.apply_updates(layers, updates), state, loss

    values = np.random.default_rng(0).standard_normal((ROWS, WIDTH), np.float32)
    values = values.astype(jnp.bfloat16)
    layers = [[jax.device_put(values[:WIDTH]) / 64 for _ in range(3)] for _ in range(LAYERS)]
    batches = {rows: jax.device_put(values[:rows]) for rows in set(rows_by_step)}
    state, losses = optimizer.init(layers), []
    for step in clock.steps(len(rows_by_step)):
        layers, state, loss = train_step(layers, state, batches[rows_by_step[step]])
        losses.append(loss)
        losses[max(step - steps_ahead, 0)].block_until_ready()
    return train_step, layers, state, batches


def jax_recompile(clock, planted):
    """Every third batch has a new size, or all are padded to one."""
    return train(clock, [ROWS - 128 * (step // 3) * planted for step in range(21)], steps_ahead=0)


def tuned_jax(clock, planted):
    """Wide, in BF16, with the host a step ahead of the GPU."""
    return train(clock, [ROWS] * 30, steps_ahead=1)


if __name__ == "__main__":
    run(globals(), Clock)
