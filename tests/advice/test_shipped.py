"""The shipped teachers teach, their sweep files fit their weights, and the examples run."""

import runpy
import tomllib
from importlib.resources import files
from pathlib import Path

import jax
import numpy as np
import pytest

import rteach
from rteach.config.plan import comparison_plan
from rteach.execution.programs import MethodPrograms
from rteach.teachers.pretrained import shipped_weights

SHIPPED = files("rteach.shipped")


def example(name):
    return runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py"))


@pytest.mark.parametrize("name", ["tasks", "step-size"])
def test_its_sweep_file_trains_weights_of_the_shipped_shapes(name):
    sweep = tomllib.loads((SHIPPED / f"{name}.toml").read_text(encoding="utf-8"))
    settings = {f"teacher.{key}": value for key, value in sweep["set"]["teacher"].items()}
    settings |= {"domain.problems": 2} if name == "step-size" else {}
    plan = comparison_plan(*sweep["domains"], sweep["methods"], settings=settings)
    layers = MethodPrograms(plan, name).weight_shapes["params"]
    trained, shipped = layers.get("shipped", layers), shipped_weights(name)["params"]
    assert jax.tree.map(np.shape, trained) == jax.tree.map(np.shape, shipped)
    assert len((SHIPPED / f"{name}.npz").read_bytes()) < 10**6


def test_the_teacher_of_tasks_beats_a_random_one_in_a_users_maze(optimised):
    settings = {"domain.layout": "examples/maze.txt", "evaluation.students": 4}
    taught, random = (
        rteach.assess("maze", name, rteach.seed_key(0), settings).auc
        for name in ("pretrained", "random")
    )
    assert taught > 40 > random


def test_the_optax_example_gains_from_a_low_rate():
    steps = example("optax_step_size")["steps_to_fit"]
    assert 2 * steps(0.001, 0, rteach.pretrained("step-size")) < steps(0.001, 0)


def test_the_gymnasium_example_needs_less_training():
    life = example("gymnasium_curriculum")["life"]
    taught, alone = (
        sum(life(seed, make())["training"] for seed in range(2))
        for make in (lambda: rteach.pretrained("tasks"), lambda: None)
    )
    assert 2 * taught < alone


def test_the_hugging_face_example_follows_its_teacher():
    pytest.importorskip("transformers")
    fine_tune = example("huggingface_mixture")["fine_tune"]
    loss, batches = fine_tune(0, rteach.pretrained("tasks", actions=4), steps=1)
    assert sorted(batches) == [0, 0, 0, 1]
    assert 2 < loss < 7
