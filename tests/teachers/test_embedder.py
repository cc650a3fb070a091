from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rteach.process import Behavior, Codebooks
from rteach.teachers.networks import Embedder
from support import key

EMBEDDER = Embedder(width=8)
embed = jax.jit(EMBEDDER.apply)


def example(seed, sets, pairs, sides):
    """Each side is (features, codes); no codes means that it holds vectors."""
    rng = np.random.default_rng(seed)
    items, books = [], []
    for features, codes in sides:
        books.append(rng.normal(size=(codes, features)).astype("f") if codes else None)
        vectors = rng.normal(size=(sets, pairs, features)).astype("f")
        items.append(rng.integers(codes, size=(sets, pairs), dtype="H") if codes else vectors)
    return Behavior(*items), Codebooks(*books)


def plain(pooling, weights, sets, codebooks):
    def layer(name, x):
        return jax.nn.relu(x @ weights["params"][name]["kernel"] + weights["params"][name]["bias"])

    x, y = (
        items if book is None else book[items] for items, book in zip(sets, codebooks, strict=True)
    )
    joint = layer("joint", jnp.concatenate([layer("inputs", x), layer("outputs", y)], -1))
    return getattr(joint, pooling)(axis=1)


@pytest.mark.parametrize(
    ("sets", "pairs", "sides"),
    [
        pytest.param(37, 100, [(2, 127), (4, 5)], id="two codebooks, in uneven blocks"),
        pytest.param(64, 100, [(2, 127), (4, 0)], id="one codebook"),
        pytest.param(20, 200, [(13, 0), (1, 0)], id="vectors, wide and narrow"),
        pytest.param(2, 5, [(20, 300), (3, 3)], id="more codes than pairs"),
    ],
)
@pytest.mark.parametrize(("pooling", "backend"), [("max", "cpu"), ("max", "gpu"), ("mean", "cpu")])
def test_fast_pooling_equals_the_plain_computation_gradients_included(
    monkeypatch, pooling, backend, sets, pairs, sides
):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    functions = Embedder(8, pooling).apply, partial(plain, pooling)
    inputs = example(0, sets, pairs, sides)
    weights = jax.jit(EMBEDDER.init)(key(), *inputs)
    chex.assert_trees_all_close(*(jax.jit(f)(weights, *inputs) for f in functions), atol=1e-5)

    def loss_and_gradient(function):
        loss = jax.value_and_grad(lambda w, *inputs: jnp.sin(3 * function(w, *inputs)).mean())
        return jax.jit(loss)(weights, *inputs)

    fast, expected = map(loss_and_gradient, functions)
    chex.assert_trees_all_close(fast, expected, rtol=1e-4, atol=1e-6)
    assert all(np.abs(leaf).max() > 1e-3 for leaf in jax.tree.leaves(expected[1]))


@pytest.fixture(scope="module")
def weights():
    return jax.jit(EMBEDDER.init)(key(), *example(0, 3, 10, [(2, 7), (4, 0)]))


@given(seed=st.integers(0, 1000), order=st.permutations(range(10)))
def test_the_embedder_ignores_order_but_not_which_output_goes_with_which_input(
    weights, seed, order
):
    sets, codebooks = example(seed, 3, 10, [(2, 7), (4, 0)])
    embedding = embed(weights, sets, codebooks)
    shuffled = Behavior(sets.inputs[:, order], sets.outputs[:, order])
    np.testing.assert_allclose(embed(weights, shuffled, codebooks), embedding, atol=1e-6)
    mismatched = Behavior(sets.inputs, np.roll(sets.outputs, 1, axis=1))
    assert not np.allclose(embed(weights, mismatched, codebooks), embedding, atol=1e-3)
