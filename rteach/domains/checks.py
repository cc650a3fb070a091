"""Mistakes in a learning process that show without running it."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from math import isfinite
from typing import Any, NamedTuple, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax.interpreters.partial_eval import dce_jaxpr

from rteach._jax.tracing import INTEGER, Signature, is_key, uncached
from rteach.errors import UsageError
from rteach.hardware import equations
from rteach.importing import blamed_on
from rteach.process import Behavior, Outputs, Probe, Process, Trial, View

DETERMINISTIC = (
    "neither init nor train uses its key, so all students are alike; "
    "under jit, NumPy's and Python's random numbers are drawn only once"
)
# On a CPU, Philox compiles and runs much faster than JAX's default, but has no Poisson sampler.
FAST_KEYS, USUAL_KEYS = "philox4x32", "threefry2x32"
_VIEW, *_OTHER_VIEWS = (View(out, 7, sharp) for out in get_args(Outputs) for sharp in (False, True))


def require_sound(process: Any) -> None:
    """Raise an error that names the first function at fault."""
    if not isinstance(process, Process):
        raise UsageError(f"the domain builds a {type(process).__name__}; build a Process")
    name = type(process).__name__
    if not (isinstance(process.actions, tuple) and process.actions):
        raise UsageError(f"{name}.actions is {process.actions!r}; give a tuple of names")
    if not all(isinstance(action, str) for action in process.actions):
        raise UsageError(f"{name}.actions is {process.actions!r}; give each a name, as text")
    if not 0 <= process.target <= len(process.actions):
        raise UsageError(f"{name}.target is {process.target}; give 0 to {len(process.actions)}")
    if process.iterations < 1 or not isfinite(process.threshold):
        raise UsageError(f"{name} needs at least one iteration, and a finite threshold")
    for path, leaf in jax.tree.leaves_with_path(process):
        if not isinstance(leaf, jax.Array | np.ndarray | np.generic | int | float):
            raise UsageError(
                f"{name}{jax.tree_util.keystr(path)} is a {type(leaf).__name__}, not numbers; "
                "declare it with flax.struct.field(pytree_node=False)"
            )
    with blamed_on(f"{name}, as an argument of jit,"):
        _checked(Signature.of(process))


def digest(process: Process) -> str:
    """It changes with anything that the process computes or holds, and with nothing else."""
    shape = process.actions, process.target, process.iterations, process.graduates
    total = sha256(repr(shape).encode() + _lowered(Signature.of(process)))
    codebooks = [process.codebooks(_VIEW), process.trial_codebooks()]
    for view in _OTHER_VIEWS:
        with suppress(Exception):
            codebooks.append(process.codebooks(view))
    for leaf in jax.tree.leaves((process, codebooks)):
        total.update(np.ascontiguousarray(leaf).data.cast("B") if np.size(leaf) else b"")
    return total.hexdigest()[:16]


def is_deterministic(process: Process) -> bool:
    return not _checked(Signature.of(process)).uses_keys


def generator(process: Process) -> str:
    """The fastest kind of key that it accepts."""
    return _checked(Signature.of(process)).generator


@lru_cache(maxsize=64)
def _lowered(signature: Signature) -> bytes:
    """Only some methods ask for the other views, so a process need not have them."""
    sound, (process,) = _checked(signature), signature.shapes()
    traces, student, key = list(sound.traces), sound.traces[0].out_info, _key(sound.generator)
    for view in _OTHER_VIEWS:
        with suppress(Exception):
            behavior = jax.jit(uncached(type(process).behavior), static_argnums=2)
            traces.append(behavior.trace(process, student, view, key))
    return "".join(each.lower().as_text() for each in traces).encode()


_CALLS: dict[str, Callable[[Any, Any, Any, Any], Any]] = {
    "init": lambda process, student, action, key: process.init(key),
    "train": lambda process, student, action, key: process.train(student, action, key),
    "score": lambda process, student, action, key: process.score(student, action, key),
    "behavior": lambda process, student, action, key: process.behavior(student, _VIEW, key),
    "parameters": lambda process, student, action, key: process.parameters(student),
    "easiest": lambda process, student, action, key: process.easiest(student),
    "context": lambda process, student, action, key: process.context(student),
    "trial": lambda process, student, action, key: process.trial(student, action, 3, 7, key),
    "probe": lambda process, student, action, key: process.probe(
        [Probe(student, action[None], key)]
    ),
    "description": lambda process, student, action, key: process.description(student, action),
    "held_out": lambda process, student, action, key: process.held_out(student, key),
    "hand_built": lambda process, student, action, key: process.hand_built(student, action, key),
}


def _key(generator: str) -> Any:
    return jax.eval_shape(lambda: jax.random.key(0, impl=generator))


class _Sound(NamedTuple):
    generator: str
    uses_keys: bool  # in making or training a student
    traces: list[Any]  # of `_CALLS`


@lru_cache(maxsize=64)
def _checked(signature: Signature) -> _Sound:
    with suppress(UsageError):
        return _trace_all(signature, FAST_KEYS)
    return _trace_all(signature, USUAL_KEYS)


def _trace_all(signature: Signature, generator: str) -> _Sound:
    (process,), student, uses_keys, traces = signature.shapes(), None, False, []
    key = _key(generator)
    for function, call in _CALLS.items():
        culprit = f"{type(process).__name__}.{function}"
        with blamed_on(f"{culprit} cannot be jitted: it"):
            traces.append(jax.jit(uncached(call)).trace(process, student, INTEGER, key))
            traced, result = traces[-1].jaxpr, traces[-1].out_info
            faults = list(_faults(function, result, student, process))
        needed, (*_, uses_action, uses_key) = dce_jaxpr(
            traced.jaxpr, [True] * len(traced.out_avals)
        )
        draws = any(equation.primitive.name == "random_bits" for equation in equations(needed))
        if draws and not uses_key and function in ("init", "train") and not _holds_a_key(student):
            faults.append("draws random numbers but ignores its key, so they never change")
        if function == "train" and not uses_action:
            faults.append("ignores the action, so no teacher has any effect")
        if faults:
            raise UsageError(f"{culprit} {faults[0]}")
        student = result if function == "init" else student
        uses_keys |= uses_key and function in ("init", "train")
    return _Sound(generator, uses_keys, traces)


def _holds_a_key(student: Any) -> bool:
    return any(is_key(x) or x.dtype == jnp.uint32 for x in jax.tree.leaves(student))


def _faults(function: str, result: Any, student: Any, process: Process) -> Iterator[str]:
    def has(value: Any, rank: int, kind: Any = jnp.floating) -> bool:
        return getattr(value, "ndim", None) == rank and jnp.issubdtype(value.dtype, kind)

    if function == "train":
        yield from _changes(student, result)
    elif function == "behavior":
        yield from _behavior_faults(result, process.offers("codebooks"))
    elif function in ("context", "description") and not has(result, 1):
        yield f"gives {_words(result)}; give a vector of floats"
    elif function in ("score", "held_out") and process.offers(function) and not has(result, 0):
        yield f"gives {_words(result)}; give one float"
    elif function == "hand_built" and process.offers(function) and not has(result, 0, jnp.integer):
        yield f"gives {_words(result)}; give one integer"
    elif function == "trial" and process.offers(function):
        if not (isinstance(result, Trial) and all(has(number, 0) for number in result[:3])):
            yield f"gives {_words(result)}; give a Trial of three floats and a Behavior"
        else:
            yield from _behavior_faults(result.behavior, process.offers("trial_codebooks"))


def _changes(before: Any, after: Any) -> Iterator[str]:
    if len({jax.tree.structure(before), jax.tree.structure(after)}) > 1:
        yield f"changes the student's structure, from {_words(before)} to {_words(after)}"
        return
    for (path, was), now in zip(
        jax.tree.leaves_with_path(before), jax.tree.leaves(after), strict=True
    ):
        if (was.shape, was.dtype) != (now.shape, now.dtype):
            place = f"student{jax.tree_util.keystr(path)}"
            yield f"changes {place} from {_words(was)} to {_words(now)}; keep it as init makes it"


def _behavior_faults(behavior: Any, has_codebooks: bool) -> Iterator[str]:
    ranks = (1, 2) if has_codebooks else (2,)
    if not isinstance(behavior, Behavior) or not all(
        getattr(side, "ndim", 0) in ranks and side.shape[0] == _VIEW.pairs for side in behavior
    ):
        yield (
            f"gives {_words(behavior)} when asked for {_VIEW.pairs} pairs; "
            "give a Behavior of two [pairs, features] arrays"
        )


def _words(tree: Any) -> str:
    return str(jax.tree.map(lambda x: f"{x.dtype}{list(x.shape)}", tree)).replace("'", "")[:200]
