"""Step sizes, sampling, and advice to loops outside JAX."""

import runpy
from itertools import pairwise, repeat
from pathlib import Path

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import rteach
from rteach import UsageError
from rteach.config.plan import comparison_plan
from rteach.domains.sampling import sampling_domain
from rteach.domains.step_size import Cosine
from rteach.storage.folder import RunFolder
from rteach.storage.weights import SavedTeachers
from support import TINY, key

SMALL = {"student.width": 16}


def process_of(domain, **student):
    settings = SMALL | {f"student.{name}": value for name, value in student.items()}
    return comparison_plan(domain, "random", settings=settings).process


@pytest.mark.parametrize("optimiser", ["sgd", "adam", "lion"])
def test_the_teachers_actions_are_an_optax_schedule(optimiser):
    process = process_of("step-size", optimiser=optimiser, learning_rate=0.02)
    actions, rates = [0, 1, 2, 2, 2, 3], jnp.array([0.1, 0.1, 0.2, 0.4, 0.8, 0.8]) / 10
    student = process.init(key())
    weights, plain = student.learned.weights, getattr(optax, optimiser)(lambda step: rates[step])
    state, train = plain.init(weights), jax.jit(process.train)

    @jax.jit
    @jax.grad
    def gradient(weights, key):
        inputs, labels = process.examples.at(jax.random.randint(key, (64,), 0, 1000))
        logits = process.learner.model.module.apply(weights, inputs)
        return -jax.nn.log_softmax(logits)[jnp.arange(64), labels].mean()

    for step, action in enumerate(actions):
        student = train(student, action, key(step))
        changes, state = plain.update(gradient(weights, key(step)), state, weights)
        weights = optax.apply_updates(weights, changes)
    chex.assert_trees_all_close(student.learned.weights, weights, atol=2e-3)
    guesses = process.learner.model.module.apply(weights, process.examples.inputs).argmax(axis=1)
    accuracy = float((guesses == process.examples.labels).mean())
    assert process.score(student, 0, key()) == pytest.approx(accuracy, abs=0.003)


def test_the_cosine_baseline_is_optaxs():
    theirs = optax.warmup_cosine_decay_schedule(0.1 / 5, 0.1, 4, 24, 0.1 * 0.3)
    steps = jnp.arange(30)
    ours = Cosine(peak=0.1, warm_up=4, decay=20, end=0.3)
    np.testing.assert_allclose(ours(steps), theirs(steps), rtol=1e-5)


def test_sources_are_shuffled_and_only_the_held_out_score_reads_the_test_set(tmp_path):
    process = process_of("sampling")
    students = jax.vmap(process.init)(jax.random.split(key(), 20))
    assert len({tuple(order) for order in students.sources.tolist()}) == 20
    student = jax.tree.map(lambda x: x[0], students)

    def seen(process):
        trained = process.train(student, 0, key())
        scores = [process.score(trained, action, key()) for action in (0, process.target)]
        return (
            scores,
            process.trial(trained, process.target, 8, 2, key()),
            process.held_out(trained, key()),
        )

    other = process.replace(test=process.test._replace(labels=0 * process.test.labels))
    usual, changed = map(jax.jit(seen), (process, other))
    chex.assert_trees_all_equal(usual[:2], changed[:2])
    assert usual[2] != changed[2]


@pytest.mark.usefixtures("optimised")
def test_clean_sources_beat_all_sources_and_teaching_goes_on_past_the_threshold(tmp_path):
    settings = SMALL | {"domain.threshold": 0.3}
    results = rteach.compare(
        "sampling", "hand-built,target-only", 2, settings=settings, out=tmp_path
    )
    assert results.summary.held_out["hand-built"] > results.summary.held_out["target-only"] + 0.1
    assert results.summary.share_reached["hand-built"] == 1
    assert results.methods["hand-built"].actions.max() < 8
    assert "Held out" in (tmp_path / "report.html").read_text()


@pytest.fixture(scope="module")
def step_size_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("step-size")
    return rteach.compare("step-size", "pe-actions,cosine", 2, settings=TINY | SMALL, out=out)


def test_step_size_teachers_move_to_real_data_and_are_compared_by_steps(step_size_run, tmp_path):
    settings = {"domain.data": "digits", "student.width": 24, "domain.threshold": 0.6}
    moved = rteach.evaluate(step_size_run.path, settings=settings, out=tmp_path)
    steps = moved.summary.steps_taught
    assert steps["cosine"] < 12
    assert moved.tests.difference.tolist() == [pytest.approx(steps["pe-actions"] - steps["cosine"])]


def test_a_loaded_teacher_advises_from_numpy_as_it_acts_in_jax(step_size_run):
    teacher = rteach.load_teacher(step_size_run.path)
    assert teacher.seed == step_size_run.methods["pe-actions"].validation_auc.argmax()
    loop = comparison_plan("step-size", settings=TINY | SMALL).teaching_loop("pe-actions")
    saved = SavedTeachers(RunFolder(step_size_run.path), "pe-actions").load([teacher.seed])
    weights = jax.tree.map(lambda x: x[0], saved.weights)
    states = jax.jit(loop.reset, static_argnums=0)(40, key()).observation
    states = jax.tree.map(lambda x: 30 * np.random.default_rng(0).normal(size=x.shape), states)
    ages = np.arange(40) % 11 / loop.teacher.iterations
    states.context[:, -1] = 4 * ages - 1
    expected = loop.teacher.values(weights, states).argmax(axis=1).tolist()
    advised = list(map(teacher.advise, *states.behavior, states.context[:, :-1], ages))
    assert advised == expected
    assert len(set(advised)) > 1
    with pytest.raises(UsageError, match="unlike those it was trained on"):
        teacher.advise(np.zeros((5, 9)), np.zeros((5, 9)))


def test_the_pytorch_example_follows_its_teacher(step_size_run):
    pytest.importorskip("torch")
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/torch_step_size.py"))
    teacher, rates = rteach.load_teacher(step_size_run.path), [0.01]

    class Listener:
        def step_size(self, *arguments):
            rates.append(teacher.step_size(*arguments))
            return rates[-1]

    assert example["steps_to_fit"]("digits", 0.01, 0, Listener()) == len(rates) - 1
    changes = {now / was for was, now in pairwise(rates)}
    assert changes <= {0.5, 1, 2}


def test_a_large_step_size_is_not_capped():
    settings = SMALL | {"student.optimiser": "adadelta", "student.learning_rate": 1.0}
    plan = comparison_plan(
        "step-size", "constant,target-only", settings=settings | {"constant.learning_rate": 1.0}
    )
    processes = [plan.teaching_loop(name).mdp.process for name in plan.methods]
    constant, alone = (jax.jit(lambda p: p.train(p.init(key()), 3, key()))(p) for p in processes)
    chex.assert_trees_all_equal(constant, alone)
    assert jax.jit(processes[1].train)(alone, 2, key()).rate == 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"after": np.full((4, 3), np.nan)}, "`after` is not finite"),
        ({"labels": [0, 1, 2, 3]}, "from 0 to 2"),
        ({"labels": [0, 1, -1, 0]}, "from 0 to 2"),
        ({"labels": [0, 1, 0.5, 0]}, "whole number"),
        ({"labels": [0, 1]}, "a label for each"),
        ({"rate": 0.0}, "above 0"),
        ({"age": 30}, "from 0 to 1"),
    ],
)
def test_advice_on_bad_numbers_is_an_error(step_size_run, change, cause):
    teacher, logits = rteach.load_teacher(step_size_run.path), np.eye(4, 3)
    sound = {"rate": 3.0, "before": logits, "after": logits, "labels": [0, 1, 2, 0]}
    with pytest.raises(UsageError, match=cause):
        teacher.step_size(**sound | change)
    with pytest.raises(UsageError, match="`outputs` is not finite"):
        teacher.advise(np.zeros((5, 2)), np.full((5, 3), np.inf), np.zeros(4))


PAIR = np.zeros((4, 2), "f"), np.zeros(4, int)


@pytest.mark.parametrize(
    ("sources", "cause"),
    [
        (repeat(PAIR), "over 1,000 sources"),
        ([PAIR, repeat(PAIR)], "source 1 is not a pair"),
        ([(repeat(0.0), repeat(0))], "an iterator; give arrays"),
    ],
)
def test_endless_sources_are_refused(sources, cause):
    with pytest.raises(UsageError, match=cause):
        sampling_domain(nn.Dense(2), optax.sgd, sources, PAIR, PAIR)


@pytest.mark.parametrize("size", [30, 8000])
def test_a_score_does_not_depend_on_the_order_of_the_validation_set(size):
    """With no weights to speak of, the model always gives class 0, which is every other label."""
    model = nn.Dense(2, bias_init=lambda *_: jnp.array([1.0, 0.0]))
    validation = np.zeros((size, 2), "f"), np.arange(size) % 2
    domain = sampling_domain(model, optax.sgd, [PAIR], validation, PAIR)
    process = domain.build(domain.settings, domain.student)
    score = jax.jit(lambda p: p.score(p.init(key()), p.target, key()))(process)
    assert score == pytest.approx(0.5, abs=0.03 * (size > 2000))
