"""How much memory a program needs, from its shapes alone."""

from collections.abc import Callable, Iterator
from math import prod
from typing import Any

import jax
from jax.extend.core import Jaxpr, subjaxprs

_LIVE_TEMPORARIES = 4


def footprint(function: Callable, *arguments: Any) -> int:
    """Bytes for the arguments, a copy of them, and a few of the largest temporary."""
    jaxpr = jax.make_jaxpr(function)(*arguments).jaxpr
    held = [variable.aval for variable in jaxpr.invars]
    shapes = {getattr(value, "shape", ()) for value in held}
    temporaries = (_bytes(value) for value in _values(jaxpr) if value.shape not in shapes)
    return 2 * sum(map(_bytes, held)) + _LIVE_TEMPORARIES * max(temporaries, default=0)


def _values(jaxpr: Jaxpr) -> Iterator[Any]:
    yield from (variable.aval for equation in jaxpr.eqns for variable in equation.outvars)
    for inner in subjaxprs(jaxpr):
        yield from _values(inner)


def _bytes(value: Any) -> int:
    return prod(value.shape) * value.dtype.itemsize
