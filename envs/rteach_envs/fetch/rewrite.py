"""Rewrites of a traced MJX step that change no arithmetic, and make XLA's code for it fast.

Everywhere, a scatter into a small array becomes a selection. A scatter is a kernel of its own,
and a GPU that must be deterministic sorts before it, where a selection fuses with its neighbours.

On a CPU:

- MJX builds each small vector with `concatenate`, and the next link of the arm slices it apart.
  XLA fuses that chain and recomputes every earlier link for each element of a later one, so the
  work grows exponentially along the arm. A barrier after each `concatenate` stops that.
- Under `vmap`, each tiny matrix product is a library call per lane; a sum of products is not.

On an accelerator, the solver's loops are unrolled to their limits, and a finished solver's further
steps are discarded. A loop that can stop early has to wait for the host at every trip.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core

_SCATTERS = ("scatter", "scatter-add", "scatter-mul")


def rewritten(function: Callable, most_trips: int) -> Callable:
    """`function` for the default device. No `while_loop` in it may exceed `most_trips`."""
    rewriter = _Rewriter(jax.default_backend() == "cpu", most_trips)

    def call(*arguments: Any) -> Any:
        program, result = jax.make_jaxpr(function, return_shape=True)(*arguments)
        outputs = rewriter.evaluate(program, *jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(result), outputs)

    return jax.jit(call)


@dataclass(frozen=True)
class _Rewriter:
    on_cpu: bool
    most_trips: int

    def evaluate(self, program: Any, *arguments: Any) -> list[Any]:
        jaxpr = program.jaxpr
        values = dict(
            zip([*jaxpr.constvars, *jaxpr.invars], [*program.consts, *arguments], strict=True)
        )

        def read(variables: Any) -> list[Any]:
            return [v.val if isinstance(v, core.Literal) else values[v] for v in variables]

        for equation in jaxpr.eqns:
            outputs = self._apply(equation.primitive, equation.params, read(equation.invars))
            values.update(zip(equation.outvars, outputs, strict=True))
        return read(jaxpr.outvars)

    def _apply(self, primitive: Any, params: dict[str, Any], inputs: list[Any]) -> list[Any]:
        name = primitive.name
        if name == "jit":
            return self.evaluate(params["jaxpr"], *inputs)
        if name in _SCATTERS:
            return [_dense_scatter(name, params, *inputs)]
        if name == "dot_general" and self.on_cpu:
            return [_sum_of_products(inputs[0], inputs[1], params["dimension_numbers"])]
        if name == "while" and not self.on_cpu:
            return self._unrolled(params, inputs)
        if name == "while":
            body = params["body_jaxpr"]
            traced = jax.make_jaxpr(partial(self.evaluate, body))(*body.in_avals)
            params = params | {"body_jaxpr": traced}
        if name == "scan" and not self.on_cpu:
            params = params | {"unroll": params["length"]}
        outputs = primitive.bind(*inputs, **primitive.get_bind_params(params))
        if name in ("concatenate", "stack") and self.on_cpu:
            outputs = jax.lax.optimization_barrier(outputs)
        return outputs if primitive.multiple_results else [outputs]

    def _unrolled(self, loop: dict[str, Any], inputs: list[Any]) -> list[Any]:
        first, second = loop["cond_nconsts"], loop["cond_nconsts"] + loop["body_nconsts"]
        for_condition, for_body, carry = inputs[:first], inputs[first:second], inputs[second:]
        for _ in range(self.most_trips):
            (goes_on,) = self.evaluate(loop["cond_jaxpr"], *for_condition, *carry)
            after = self.evaluate(loop["body_jaxpr"], *for_body, *carry)
            carry = [jnp.where(goes_on, new, old) for new, old in zip(after, carry, strict=True)]
        return carry


def _dense_scatter(name: str, params: dict[str, Any], *inputs: Any) -> jax.Array:
    operand, indices, updates = map(jnp.asarray, inputs)

    def add(changes: jax.Array) -> jax.Array:
        blank, dimensions = jnp.zeros(operand.shape), params["dimension_numbers"]
        return jax.lax.scatter_add(blank, indices, changes, dimensions, mode=params["mode"])

    # A scatter's transpose fetches, for each update, the place where it lands; 0 if it is dropped.
    places = 1.0 + jnp.arange(operand.size)
    (targets,) = jax.vjp(add, jnp.zeros(updates.shape))[1](places.reshape(operand.shape))
    hits, flat, changes = targets.reshape(-1, 1) == places, operand.ravel(), updates.ravel()
    if name == "scatter":
        flat = jnp.where(hits.any(axis=0), changes[hits.argmax(axis=0)], flat)
    elif name == "scatter-add":
        flat += jnp.where(hits, changes[:, None], 0).sum(axis=0, dtype=flat.dtype)
    else:
        flat *= jnp.where(hits, changes[:, None], 1).prod(axis=0, dtype=flat.dtype)
    return flat.reshape(operand.shape)


def _sum_of_products(left: Any, right: Any, dimensions: Any) -> jax.Array:
    (left_summed, right_summed), (left_batch, right_batch) = dimensions
    shared = range(len(left_summed) + len(left_batch))
    left = jnp.moveaxis(left, (*left_summed, *left_batch), shared)
    right = jnp.moveaxis(right, (*right_summed, *right_batch), shared)
    left, right = (
        jnp.expand_dims(left, range(left.ndim, left.ndim + right.ndim - len(shared))),
        jnp.expand_dims(right, range(len(shared), left.ndim)),
    )
    terms = np.ndindex(left.shape[: len(left_summed)])
    zero = jnp.zeros(jnp.broadcast_shapes(left.shape, right.shape)[len(left_summed) :], left.dtype)
    return sum((left[term] * right[term] for term in terms), zero)
