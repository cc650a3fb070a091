"""Rewrites of a traced MJX step that change no arithmetic, and make XLA's code for it fast.

Everywhere:

- A scatter into a small array becomes a selection. A scatter is a kernel of its own, and a GPU
  that must be deterministic sorts before it, where a selection fuses with its neighbours.
- Under `vmap`, each tiny matrix product is a library call; a sum of products is not.

On a CPU, a barrier follows each `concatenate`. MJX builds each small vector that way, and the next
link of the arm slices it apart. XLA would fuse that chain and recompute every earlier link for each
element of a later one, so that the work grew exponentially along the arm.

On an accelerator, the solver's loops are unrolled to their limits, and a finished solver's further
steps are discarded: a loop that can stop early has to wait for the host at every trip. Short
reductions and look-ups are written out, so that they fuse too.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core

_SCATTERS = ("scatter", "scatter-add", "scatter-mul")
_REDUCTIONS = {"reduce_sum": jnp.add, "reduce_or": jnp.bitwise_or, "reduce_and": jnp.bitwise_and}
_MOST_TERMS = 16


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
        if name == "dot_general":
            return [_sum_of_products(inputs[0], inputs[1], params["dimension_numbers"])]
        if self.on_cpu:
            if name == "while":
                params = params | {"body_jaxpr": self._retraced(params["body_jaxpr"])}
        elif name == "while":
            return self._unrolled(params, inputs)
        elif name == "scan":
            params = params | {"jaxpr": self._retraced(params["jaxpr"]), "unroll": params["length"]}
        elif name == "cond":
            params = params | {"branches": tuple(map(self._retraced, params["branches"]))}
        elif (written_out := _written_out(name, params, inputs)) is not None:
            return [written_out]
        outputs = primitive.bind(*inputs, **primitive.get_bind_params(params))
        if name in ("concatenate", "stack") and self.on_cpu:
            outputs = jax.lax.optimization_barrier(outputs)
        return outputs if primitive.multiple_results else [outputs]

    def _retraced(self, program: Any) -> Any:
        return jax.make_jaxpr(partial(self.evaluate, program))(*program.in_avals)

    def _unrolled(self, loop: dict[str, Any], inputs: list[Any]) -> list[Any]:
        first, second = loop["cond_nconsts"], loop["cond_nconsts"] + loop["body_nconsts"]
        for_condition, for_body, carry = inputs[:first], inputs[first:second], inputs[second:]
        for _ in range(self.most_trips):
            (goes_on,) = self.evaluate(loop["cond_jaxpr"], *for_condition, *carry)
            after = self.evaluate(loop["body_jaxpr"], *for_body, *carry)
            carry = [jnp.where(goes_on, new, old) for new, old in zip(after, carry, strict=True)]
        return carry


def _written_out(name: str, params: dict[str, Any], inputs: list[Any]) -> jax.Array | None:
    """A short reduction, or a look-up in a short vector, as operations on single terms."""
    if name in _REDUCTIONS and (terms := _few_terms(inputs[0], params["axes"])):
        return reduce(_REDUCTIONS[name], terms)
    if name == "argmin" and (terms := _few_terms(inputs[0], params["axes"])):
        least, place = reduce(jnp.minimum, terms), jnp.zeros(terms[0].shape, params["index_dtype"])
        for number, term in reversed(list(enumerate(terms))):
            place = jnp.where((term == least) | jnp.isnan(term), number, place)
        return place
    is_look_up = name == "dynamic_slice" and params["slice_sizes"] == (1,)
    if is_look_up and (terms := _few_terms(inputs[0], (0,))):
        return jax.lax.select_n(jnp.clip(inputs[1], 0, len(terms) - 1), *terms)[None]
    return None


def _few_terms(array: Any, axes: tuple[int, ...]) -> list[jax.Array]:
    """The slices that a reduction over `axes` combines, or none if they are many."""
    array = jnp.moveaxis(array, axes, range(len(axes)))
    places = list(np.ndindex(array.shape[: len(axes)]))
    return [array[place] for place in places] if len(places) <= _MOST_TERMS else []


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
