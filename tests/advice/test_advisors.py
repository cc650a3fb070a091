"""Advice to a loop outside rteach is what the same method does inside it."""

from unittest.mock import patch

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rteach
from rteach import UsageError
from support import TINY

TASKS = 4


class Practised(rteach.Process):
    """A student is a skill at each task. Nothing is random, so a loop in NumPy can follow it."""

    def init(self, key):
        return jnp.array([0.4, 0.2, 0.1, 0.0])

    def train(self, student, action, key):
        nearness = 0.4 ** abs(jnp.arange(TASKS) - action)
        return student + nearness * student[action] * (1 - student) / 2

    def score(self, student, action, key):
        return 30 * student[action] - 5

    def behavior(self, student, view, key):
        return rteach.Behavior(jnp.eye(view.pairs, TASKS), jnp.resize(student, (view.pairs, 1)))

    def trial(self, student, action, episodes, pairs, key):
        seen = rteach.Behavior(jnp.ones((pairs, 1)), jnp.full((pairs, 1), student[action]))
        return rteach.Trial(self.score(student, action, key), student[action], 0.0, seen)


PROCESS = Practised(tuple("abcd"), 3, 12, 24.0, graduates=False)
LEARNED = ("pe-tasks", "pe-actions", "task-scores", "l2t", "narvekar")


def followed(teacher, by_task=False):
    """The teacher's actions in a life that is run here, and the skills that it met."""
    skill, actions, skills = PROCESS.init(None), [], []
    for _ in range(PROCESS.iterations):
        seen = PROCESS.behavior(skill, rteach.View("actions", 8), None)
        if by_task:
            seen = np.ones((TASKS, 8, 1)), np.tile(skill[:, None, None], (8, 1))
        arrays = {"success": skill, "parameters": skill, "descriptions": np.eye(TASKS)}
        actions.append(teacher.advise(*seen, scores=30 * skill - 5, **arrays))
        skill = PROCESS.train(skill, actions[-1], None)
        skills.append(skill)
    return actions, skills


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    settings = {key: value for key, value in TINY.items() if not key.startswith("domain")}
    settings |= {"teacher.validation_students": 0, "teacher.width": 8, "teacher.episodes": 12}
    out = tmp_path_factory.mktemp("advice") / "run"
    with patch("rteach.api.report", rteach.load):  # No test here needs its figures.
        return rteach.compare(PROCESS, [*LEARNED, "pretrained"], 1, settings=settings, out=out)


def test_every_saved_teacher_advises_as_it_acted_in_its_run(run):
    lives = set()
    for name in LEARNED:
        teacher = rteach.load_teacher(run.path, name, domain=PROCESS)
        actions, _ = followed(teacher, by_task=name == "pe-tasks")
        assert actions == run.methods[name].actions[0, 0].tolist(), name
        lives.add(tuple(actions))
    assert sum(len(set(actions)) > 1 for actions in lives) >= 2


def test_the_shipped_teacher_advises_as_it_acts_in_a_run(run):
    teacher = rteach.pretrained("tasks")
    actions, _ = followed(teacher)
    assert actions == run.methods["pretrained"].actions[0, 0].tolist()
    assert len(set(actions)) > 1
    teacher.reset()
    assert followed(teacher)[0] == actions


def test_a_teacher_that_needs_its_domains_units_asks_for_the_domain(run):
    with pytest.raises(UsageError, match="name the domain"):
        rteach.load_teacher(run.path, "pe-tasks")
    with pytest.raises(UsageError, match="unlike those it was trained on"):
        rteach.load_teacher(run.path).advise(np.zeros((5, 9)), np.zeros((5, 9)))


def test_a_teacher_of_a_grid_takes_codes(finished):
    teacher = rteach.load_teacher(finished.path)
    assert teacher.advise([0, 1, 2], [0, 3, 1]) in range(len(teacher.actions))
    with pytest.raises(UsageError, match="`inputs` are codes here"):
        teacher.advise([0, 1, 999], [0, 3, 1])


SHIPPED = rteach.pretrained("tasks")


@given(st.integers(0, 999), st.sampled_from([2.0**-6, 4.0, 2.0**9]), st.permutations(range(5)))
def test_the_shipped_teacher_minds_neither_units_nor_order(seed, scale, order):
    generator, order = np.random.default_rng(seed), np.array([*order, 5])
    lives = generator.integers(64, size=(2, 8, 6)) / 64
    places = generator.normal(size=(6, 2))

    def choices(rows, scale, shift):
        SHIPPED.reset()
        return [
            rows[
                SHIPPED.advise(
                    scores=s * scale + shift, success=p, descriptions=scale * places[rows]
                )
            ]
            for s, p in zip(*lives[..., rows], strict=True)
        ]

    assert choices(order, scale, -3 * scale) == choices(np.arange(6), 1, 0)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("tscl", {"epsilon": 0}),
        ("exp3s", {"learning_rate": 1}),
        ("plr", {"staleness": 0}),
        ("odm", {"pace": 100}),
        ("examples/own_heuristic.py:make", {}),
    ],
)
def test_a_rule_finds_the_one_task_that_pays(name, settings):
    teacher, scores, actions = rteach.advisor(name, settings=settings), np.zeros(TASKS), []
    for age in range(80):
        actions.append(teacher.advise(scores=scores, errors=[0, 0, 5, 0]))
        scores[2] += (actions[-1] == 2) * (1 + age)
    assert np.mean(np.equal(actions[40:], 2)) > 0.6


def test_alp_gmm_finds_where_returns_change():
    teacher = rteach.advisor("alp-gmm", 2, settings={"window": 50, "components": 3})
    points = [teacher.advise()]
    for age in range(300):
        points.append(teacher.advise(scores=(points[-1][0] < 0.25) * age))
    assert np.mean(np.array(points)[150:, 0] < 0.3) > 0.5


@pytest.mark.parametrize("name", ["exp3s", "pretrained", "alp-gmm"])
def test_a_saved_state_goes_on_as_the_advisor_would(name, tmp_path):
    reports = np.random.default_rng(0).random((30, 1 if name == "alp-gmm" else 6))
    first, second, blank = (rteach.advisor(name, 6) for _ in range(3))
    for scores in reports[:15]:
        first.advise(scores=scores)
    np.savez(tmp_path / "state.npz", **first.state_dict())
    second.load_state_dict(np.load(tmp_path / "state.npz"))
    rest = [[each.advise(scores=s) for s in reports[15:]] for each in (first, second, blank)]
    assert np.array_equal(rest[0], rest[1])
    assert not np.array_equal(rest[0], rest[2])
    with pytest.raises(UsageError, match=f"that state is of {name}"):
        rteach.advisor("tscl").load_state_dict(first.state_dict())


@pytest.mark.parametrize(
    ("name", "arrays", "cause"),
    [
        ("pretrained", {"scores": [0, np.nan]}, "`scores` is not finite"),
        ("pretrained", {"scores": [0, 1e60]}, "`scores` is not finite"),
        ("pretrained", {"scores": [[0], [1, 2]]}, "`scores` is no array"),
        ("pretrained", {"scores": [[0, 1]]}, r"`scores` has the shape \(1, 2\)"),
        ("pretrained", {"scores": [0, 1], "success": [0]}, r"`success`.*give \[2 tasks\]"),
        ("pretrained", {"scores": [0, 1], "descriptions": [0, 1]}, "2 tasks, features"),
        ("pretrained", {"success": [0, 1]}, "needs `scores`"),
        ("pretrained", {"scores": []}, "one for each task"),
        ("learnability", {"scores": [0, 1]}, "needs `success`"),
        ("learnability", {"success": [0, 50]}, "outside 0 to 1"),
        ("plr", {"scores": [0, 1]}, "needs `errors`"),
        ("exp3s", {"errors": [0, 1]}, "needs `scores`"),
        ("tscl", {"errors": [0, 1]}, "needs `scores`"),
    ],
)
def test_bad_arrays_are_named(name, arrays, cause):
    with pytest.raises(UsageError, match=cause):
        rteach.advisor(name).advise(**arrays)


def test_a_refused_call_loses_nothing():
    teacher = rteach.advisor("tscl")
    teacher.advise(scores=[0, 1])
    before = teacher.state_dict()
    with pytest.raises(UsageError, match="other shapes than before"):
        teacher.advise(scores=[0, 1, 2])
    np.testing.assert_equal(teacher.state_dict(), before)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: rteach.pretrained("task"), "did you mean tasks"),
        (lambda: rteach.advisor("pe-tasks"), "has to learn first"),
        (lambda: rteach.advisor("hand-built"), "cannot advise"),
        (lambda: rteach.advisor("alp-gmm"), "dimensions"),
        (lambda: rteach.advisor("tscl", 0), "0 actions"),
        (lambda: rteach.advisor("tscl", 2, 5).advise(scores=[0, 1]), "the target is 5"),
        (lambda: rteach.advisor("tscl", settings={"windw": 3}), "did you mean window"),
        (lambda: rteach.pretrained("tasks").step_size(1, [1, 2], [1, 2]), "does not set step"),
        (lambda: rteach.pretrained("step-size").advise(scores=[1]), "call its `step_size`"),
    ],
)
def test_a_wrong_request_is_explained(make, cause):
    with pytest.raises(UsageError, match=cause):
        make()


def test_validation_data_is_never_picked():
    teacher = rteach.pretrained("tasks", actions=2)
    assert {teacher.advise(scores=[0, 0, n], success=[0, 0, 0.5]) for n in range(9)} <= {0, 1}


def test_an_age_does_not_mislead_a_teacher_that_knows_no_length_of_life():
    reports, lives = np.random.default_rng(0).random((12, 6)), []
    for ages in ([None] * 12, np.arange(12) / 12):
        SHIPPED.reset()
        lives.append([SHIPPED.advise(scores=s, age=a) for s, a in zip(reports, ages, strict=True)])
    assert lives[0] == lives[1]


def test_a_state_from_another_box_is_refused():
    flat, deep = rteach.advisor("alp-gmm", 2), rteach.advisor("alp-gmm", 3)
    flat.advise()
    deep.load_state_dict(flat.state_dict())
    with pytest.raises(UsageError, match="other shapes"):
        deep.advise(scores=1.0)
