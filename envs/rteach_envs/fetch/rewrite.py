"""Two rewrites, which change no arithmetic, that make MJX fast on XLA's CPU back end.

MJX builds each small vector with `concatenate`, and the next link of the arm slices it apart.
XLA fuses that chain and recomputes every earlier link for each element of a later one, so the
work grows exponentially along the arm. A barrier after each `concatenate` stops that.

Under `vmap`, each tiny matrix product is also a library call per lane; a sum of products is not.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core


def for_cpu(function: Callable) -> Callable:
    """`function`, rewritten if it will run on a CPU."""

    def rewritten(*arguments: Any) -> Any:
        program, result = jax.make_jaxpr(function, return_shape=True)(*arguments)
        outputs = _evaluate(program, *jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(result), outputs)

    return jax.jit(rewritten if jax.default_backend() == "cpu" else function)


def _evaluate(program: Any, *arguments: Any) -> list[Any]:
    jaxpr = program.jaxpr
    values = dict(
        zip([*jaxpr.constvars, *jaxpr.invars], [*program.consts, *arguments], strict=True)
    )

    def read(variables: Any) -> list[Any]:
        return [v.val if isinstance(v, core.Literal) else values[v] for v in variables]

    for equation in jaxpr.eqns:
        values.update(zip(equation.outvars, _apply(equation, read(equation.invars)), strict=True))
    return read(jaxpr.outvars)


def _apply(equation: Any, inputs: list[Any]) -> list[Any]:
    primitive, params = equation.primitive, equation.params
    if primitive.name == "jit":
        return _evaluate(params["jaxpr"], *inputs)
    if primitive.name == "dot_general":
        return [_sum_of_products(inputs[0], inputs[1], params["dimension_numbers"])]
    if primitive.name == "while":
        body = params["body_jaxpr"]
        params = params | {"body_jaxpr": jax.make_jaxpr(partial(_evaluate, body))(*body.in_avals)}
    outputs = primitive.bind(*inputs, **primitive.get_bind_params(params))
    if primitive.name in ("concatenate", "stack"):
        outputs = jax.lax.optimization_barrier(outputs)
    return outputs if primitive.multiple_results else [outputs]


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
