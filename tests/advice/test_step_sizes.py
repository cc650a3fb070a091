"""The shipped step-size teacher, on problems whose best step size is known."""

import jax
import numpy as np
import pytest
from scipy.special import log_softmax

import rteach
from rteach import UsageError
from rteach.config.plan import comparison_plan
from rteach.teachers.pretrained import shipped_weights, step_size_factor
from rteach.teachers.step_sizes import LossHistory
from support import key

_GENERATOR = np.random.default_rng(0)
INPUTS = _GENERATOR.normal(size=(200, 8)) * np.geomspace(0.1, 1, 8)
TARGETS = INPUTS @ (_GENERATOR.normal(size=8) / np.geomspace(0.1, 1, 8))
# The best constant for gradient descent on a quadratic is 2 over the sum of the extreme curvatures.
BEST = 2 / np.linalg.eigvalsh(INPUTS.T @ INPUTS / len(INPUTS))[[0, -1]].sum()


def descent(rate, teacher=None, scale=1.0, each_step=lambda teacher: teacher):
    """The rates of least squares by gradient descent, until the loss is down to a twentieth."""
    weights, rates = np.zeros(8), []
    before = after = TARGETS**2
    while len(rates) < 500 and 0.05 < after.mean() / np.mean(TARGETS**2) < 1e9:
        if teacher := teacher and each_step(teacher):
            rate = teacher.step_size(rate, scale * before, scale * after)
        rates.append(rate)
        weights -= rate * INPUTS.T @ (INPUTS @ weights - TARGETS) / len(INPUTS)
        before, after = after, (INPUTS @ weights - TARGETS) ** 2
    return rates if after.mean() < 1 else [np.inf] * 500


@pytest.mark.parametrize("factor", [1 / 1000, 10])
def test_it_mends_a_rate_that_would_crawl_or_diverge(factor):
    assert len(descent(factor * BEST)) == 500
    assert len(descent(factor * BEST, rteach.pretrained("step-size"))) < 2 * len(descent(BEST / 2))


def test_it_minds_neither_the_scale_of_the_loss_nor_an_earlier_student():
    teacher = rteach.pretrained("step-size")
    rates = descent(BEST / 30, teacher)
    assert descent(BEST / 30, teacher) == rates
    assert descent(BEST / 30, teacher, scale=2.0**-12) == rates


def test_it_can_be_saved_and_restored_at_every_step():
    def restored(teacher):
        (copy := rteach.pretrained("step-size")).load_state_dict(teacher.state_dict())
        return copy

    new = rteach.pretrained("step-size")
    assert descent(BEST / 30, new, each_step=restored) == descent(BEST / 30, new)


def test_a_step_that_changes_nothing_is_no_new_student():
    teacher, rate = rteach.pretrained("step-size"), 1e-20
    for _ in range(12):
        rate = teacher.step_size(rate, TARGETS**2, TARGETS**2)
    # A new student's rate is divided by 16, which must not happen at every call.
    assert teacher.state_dict()["age"] == 11
    assert rate > 1e-20 / 16**3


def test_in_a_run_it_leaves_the_rate_alone_under_a_negative_loss():
    weights, losses = shipped_weights("step-size"), jax.device_put(TARGETS**2)
    assert step_size_factor(weights, LossHistory.of(losses))[1] != 1
    assert step_size_factor(weights, LossHistory.of(losses - 1))[1] == 1


def test_it_advises_from_logits_or_losses_as_it_acts_in_a_run():
    settings = {"student.width": 16, "student.learning_rate": 1e-4}
    process = comparison_plan("step-size", "pretrained", settings=settings).process_for(
        "pretrained"
    )
    train, labels = jax.jit(type(process).train), np.asarray(process.scored.labels)
    student = jax.jit(type(process).init)(process, key())
    by_logits, by_losses = rteach.pretrained("step-size"), rteach.pretrained("step-size")
    for age in range(20):
        rate, logits = float(student.rate), (student.before, student.after)
        losses = [-log_softmax(each, axis=1)[np.arange(len(labels)), labels] for each in logits]
        student = train(process, student, process.target, key(age))
        assert by_logits.step_size(rate, *logits, labels) == pytest.approx(student.rate)
        assert by_losses.step_size(rate, *losses) == pytest.approx(student.rate)
    assert student.rate > 1e-3


@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        ([1, 2], [1, np.inf], "`after` is not finite"),
        ([1, 2], [1, 2, 3], "the same two or more examples"),
        (1.0, 0.9, "the same two or more examples"),
        (np.eye(3), np.eye(3), "logits and `labels`"),
        ([1, -2], [1, 2], "negative"),
    ],
)
def test_bad_losses_are_named(before, after, cause):
    with pytest.raises(UsageError, match=cause):
        rteach.pretrained("step-size").step_size(0.1, before, after)
