"""Domains from a user's own file: the examples, the checks, and what a folder may run."""

from pathlib import Path

import numpy as np
import pytest

import rteach
from rteach import UsageError
from rteach.config.plan import comparison_plan
from rteach.domains import checks
from rteach.domains.loading import load
from support import TINY, key, ladder

EXAMPLES = Path(__file__).parents[2] / "examples"
LEARNER = (EXAMPLES / "own_learner.py").read_text()
TEACHER = {name: value for name, value in TINY.items() if not name.startswith("domain.")}
SHORT = {"student.updates": 1, "student.frames": 8, "student.score_episodes": 2}


@pytest.mark.parametrize(
    ("reference", "method", "settings"),
    [
        ("gymnax_curriculum.py:make", "pe-tasks", SHORT),
        ("brax_curriculum.py:make", "random", SHORT),
        ("own_classifier.py:step_sizes", "cosine", {}),
        ("own_classifier.py:sources", "tscl", {}),
    ],
)
def test_the_examples_run(reference, method, settings, tmp_path):
    assert (
        len((EXAMPLES / reference.split(":")[0]).read_text().split("\n\n", 1)[1].splitlines()) <= 20
    )
    settings = TEACHER | settings | {"domain.iterations": 3, "teacher.validation_students": 0}
    results = rteach.compare(f"{EXAMPLES}/{reference}", method, 1, settings=settings, out=tmp_path)
    assert results.manifest.domain == reference
    assert np.isfinite(results.seeds.auc).all()


def test_a_brax_task_changes_the_physics():
    process = comparison_plan(f"{EXAMPLES}/brax_curriculum.py:make", "random").process
    env = process.learner.env
    pulls = [env._changed(process.task(action)).sys.opt.gravity[2] for action in range(3)]
    np.testing.assert_allclose(pulls, [-2, -5, -9.81])
    assert (
        env.step(key(), env.reset(key(), process.task(0))[1], np.ones(1), process.task(0))[2] == 1
    )


def test_a_new_learner_is_taught_to_beat_its_best_fixed_action(tmp_path):
    settings = {"teacher.episodes": 300, "teacher.mini_state": 16}
    results = rteach.compare(
        f"{EXAMPLES}/own_learner.py:make", seeds=2, settings=settings, out=tmp_path
    )
    assert list(results.methods) == ["pe-actions", "tscl", "exp3s", "random", "target-only"]
    assert results.summary.auc.idxmax() == "pe-actions"


def test_an_edited_domain_is_a_different_run_but_a_comment_is_no_edit(command):
    def folder(text):
        Path("mine.py").write_text(text)
        said = command("compare", "mine.py:make", "--methods", "random", "--seeds", 2)[2]
        return said.splitlines()[0].rpartition("/")[2]

    assert folder(LEARNER) == folder(f"# A note.\n{LEARNER}") == "mine-py-make"
    assert folder(LEARNER.replace("point**2", "point**4")) == "mine-py-make-2"
    assert folder(LEARNER.replace("jnp.array(SIZES)", "2 * jnp.array(SIZES)")) == "mine-py-make-3"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("iterations=80", "iterations=90"),
        ("target=2", "target=3"),
        ("geomspace(1e-3, 1,", "geomspace(1e-3, 1 + view.sharp,"),
        ("geomspace(1e-3, 1,", "geomspace(1e-3, 1 + (view.outputs == 'values'),"),
        *(
            ("    def init(", f"    def {name}(self, given):\n        return {body}\n    def init(")
            for name, body in [
                ("easiest", "1"),
                ("parameters", "2 * given"),
                ("codebooks", "None, jnp.ones((3, 1))"),
            ]
        ),
    ],
)
def test_every_kind_of_edit_changes_the_digest(tmp_path, old, new):
    def digest(name, text):
        (tmp_path / name).write_text(text)
        return checks.digest(comparison_plan(f"{tmp_path / name}:make", "random").process)

    assert digest("one.py", LEARNER) != digest("other.py", LEARNER.replace(old, new))


def test_opening_a_folder_runs_no_code_that_it_names(command):
    Path("mine.py").write_text(LEARNER)
    command("compare", "mine.py:make", "--methods", "random", "--seeds", 2, "--out", "run")
    Path("mine.py").write_text(f"open('ran', 'w').close()\n{LEARNER}")
    assert command("report", "run")[0] == 0
    assert "name the domain yourself" in command("evaluate", "run")[2]
    assert not Path("ran").exists()
    assert command("evaluate", "run", "--domain", "mine.py:make")[0] == 0


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("return points[", "return student if action else points[", "train cannot be jitted: it"),
        ("argmin()]", "argmin()][:9]", "train changes student from float32[10] to float32[9]"),
        ("argmin()]", "argmin()].astype(int)", "train changes student from float32[10] to int32"),
        ("argmin()]", "argmin()], 0", "train changes the student's structure"),
        ("(key, (20", "(jax.random.key(0), (20", "train draws random numbers but ignores its key"),
        ("(key, (10,", "(jax.random.key(0), (10,", "init draws random numbers but ignores its key"),
        ("sizes[action]", "sizes[0]", "train ignores the action"),
        ("log10(loss(student)) / 4", "log10(student)", "score gives float32[10]; give one float"),
        ("loss(student))[:, None]", "loss(student))", "behavior gives Behavior("),
        ("target=2", "target=9", "target is 9; give 0 to 6"),
        ("sizes=jnp.array(SIZES)", "sizes='big'", "declare it with flax.struct.field"),
    ],
)
def test_a_fault_in_the_shapes_names_its_function_before_a_run(command, right, wrong, message):
    assert right in LEARNER
    Path("mine.py").write_text(LEARNER.replace(right, wrong))
    for name in ("check", "compare"):
        status, _, said = command(name, "mine.py:make")
        assert (status, said.count("\n")) == (2, 1)
        assert "RandomSearch." in said
        assert message in said
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("right", "wrong", "found"),
    [
        ("", "", {}),
        ("log10(loss(student)) / 4", "log10(loss(student) - 1)", {"numbers": "RandomSearch.score"}),
        ("threshold=1.0", "threshold=5.0", {"threshold": "may be unreachable"}),
        ("0.003, 0.01,", "0.01, 0.01,", {"actions": "the same student for actions 0.01, 0.01"}),
    ],
)
def test_check_finds_what_shows_only_in_a_run(tmp_path, right, wrong, found):
    (tmp_path / "mine.py").write_text(LEARNER.replace(right, wrong))
    findings = rteach.check(f"{tmp_path}/mine.py:make").set_index("check")
    assert list(findings.index[findings.verdict != "ok"]) == list(found)
    assert all(words in findings.detail[name] for name, words in found.items())


def test_a_process_that_uses_no_key_is_doubted():
    assert rteach.check(ladder()).set_index("check").verdict["keys"] == "doubt"


def test_an_error_in_a_users_file_gives_its_line(tmp_path):
    (tmp_path / "mine.py").write_text("def make():\n    return 1 / 0\n")
    with pytest.raises(UsageError, match=r"fails at mine\.py:2 \(ZeroDivisionError"):
        load(f"{tmp_path}/mine.py:make")
    with pytest.raises(UsageError, match="did you mean make"):
        load(f"{tmp_path}/mine.py:maek")
