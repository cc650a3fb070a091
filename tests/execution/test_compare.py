import shutil
from itertools import product

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock

import rteach
from rteach import UsageError
from rteach.config.methods import methods_of
from rteach.config.plan import comparison_plan
from rteach.config.record import manifest_of
from rteach.domains import DOMAINS
from rteach.domains.loading import load
from rteach.execution import compiling, machine
from rteach.execution.machine import Machine
from rteach.execution.programs import MethodPrograms
from rteach.execution.progress import Forecast
from support import as_options, contents


def compare(out, settings, methods="pe-actions,random", seeds=3, **options):
    if methods == "random":
        settings = {key: value for key, value in settings.items() if "teacher." not in key}
    return rteach.compare(
        "maze", methods, seeds, settings=settings, out=out, progress=False, **options
    )


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished.path, tmp_path / "copy")


def test_seeds_csv_has_a_row_for_each_method_and_seed(finished):
    rows = pd.read_csv(finished.path / "seeds.csv")
    assert list(zip(rows.method, rows.seed, strict=True)) == [
        *product(["pe-actions", "random"], range(3))
    ]
    learned = finished.methods["pe-actions"]
    np.testing.assert_allclose(rows.auc[:3], learned.scores.sum(axis=2).mean(axis=1), rtol=1e-6)
    np.testing.assert_allclose(
        rows.final_score[:3], learned.scores[..., -1].mean(axis=1), rtol=1e-5
    )
    assert (rows.teacher_steps[:3] > learned.episode_lengths.sum(axis=1)).all()
    assert (rows.teacher_steps[3:] == 0).all()
    assert rows.auc.nunique() == 6


def test_the_same_request_gives_the_same_bits_on_any_number_of_threads(
    finished, tiny, tmp_path, monkeypatch
):
    monkeypatch.setattr(machine, "cores", lambda: 3)
    again, before = contents(compare(tmp_path, tiny).path), contents(finished.path)
    # Orbax names its files at random.
    names = [name for name in before if not name.startswith("teachers")]
    assert [again[name] for name in names] == [before[name] for name in names]


def test_a_seed_does_not_depend_on_the_seeds_or_methods_beside_it(finished, tiny, tmp_path):
    alone = compare(tmp_path, tiny, "pe-actions", 1, first_seed=2).methods["pe-actions"]
    beside = finished.methods["pe-actions"]
    np.testing.assert_array_equal(alone.scores[0], beside.scores[2])
    np.testing.assert_array_equal(alone.episode_returns[0], beside.episode_returns[2])


@pytest.mark.parametrize(("seeds", "fit", "width"), [(30, 1000, 30), (1000, 300, 250), (7, 1, 1)])
def test_an_accelerator_gets_as_few_and_as_even_batches_as_fit(seeds, fit, width):
    assert Machine("gpu", "H100", 1, 16, 8e10, 1e11).seeds_per_device(seeds, fit) == width


def test_a_gpu_that_jax_cannot_use_is_pointed_out(command, untaught, tmp_path, monkeypatch):
    tool = tmp_path / "nvidia-smi"
    tool.write_text("#!/bin/sh\necho 'GPU 0: NVIDIA H100'")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    _, _, said = command(
        "compare", "maze", "--methods", "random", "--seeds", 1, *as_options(untaught)
    )
    assert "Running on" in said
    assert "JAX cannot use it" in said


def test_more_seeds_run_only_the_new_ones(copy, tiny):
    times = {file: file.stat().st_mtime_ns for file in copy.glob("results/*/*")}
    assert compare(copy, tiny, seeds=4).summary.seeds.tolist() == [4, 4]
    assert {file: file.stat().st_mtime_ns for file in times} == times


@pytest.mark.parametrize(
    ("changes", "options", "cause"),
    [
        ({"student.learning_rate": 0.1}, {}, "student.learning_rate is 0.5, not 0.1"),
        ({"teacher.tau": 0.5}, {}, "teacher.tau is 0.05, not 0.5"),
        ({}, {"seeds": 2}, "seeds 0 to 2"),
        ({}, {"methods": "random"}, "also has pe-actions"),
    ],
)
def test_a_different_run_is_never_overwritten(copy, tiny, changes, options, cause):
    before = contents(copy)
    with pytest.raises(UsageError, match=cause):
        compare(copy, tiny | changes, **options)
    assert contents(copy) == before


def test_other_files_and_a_folder_in_use_are_left_alone(copy, tiny):
    with pytest.raises(UsageError, match="holds other files"):
        compare(copy / "tables", tiny, "random")
    with FileLock(copy / ".lock"), pytest.raises(UsageError, match="in use"):
        compare(copy, tiny)


def test_by_default_a_different_run_gets_the_next_folder(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = [compare(None, tiny, "random", seeds).path.name for seeds in (2, 1, 3)]
    assert paths == ["maze", "maze-2", "maze"]


def test_a_diverging_teacher_is_named_and_a_new_float_compiles_nothing(finished, tiny, tmp_path):
    compiled = compiling._compilation.cache_info().misses
    results = compare(tmp_path, tiny | {"teacher.learning_rate": 1e30}, "pe-actions")
    assert compiling._compilation.cache_info().misses == compiled
    assert results.seeds.diverged.all()
    assert results.summary.share_reached["pe-actions"] == 0
    assert "diverged: 0, 1, 2" in (tmp_path / "report.html").read_text()


def test_saved_teachers_teach_as_they_did_and_teach_other_students(finished, tmp_path):
    same = rteach.evaluate(finished.path, out=tmp_path / "same", progress=False)
    pd.testing.assert_frame_equal(same.seeds, finished.seeds)
    settings = {"student.algorithm": "SARSA", "student.learning_rate": 0.1}
    other = rteach.evaluate(
        finished.path, settings=settings, out=tmp_path / "other", progress=False
    )
    assert other.manifest.settings["domain"] == finished.manifest.settings["domain"]
    assert other.manifest.settings["student"]["algorithm"] == "sarsa"
    assert other.seeds.auc.tolist() != finished.seeds.auc.tolist()


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"domain": "four-rooms"}, "do not fit"), ({"settings": {"teacher.tau": 1}}, "cannot change")],
)
def test_an_impossible_evaluation_is_refused(finished, tmp_path, options, cause):
    with pytest.raises(UsageError, match=cause):
        rteach.evaluate(finished.path, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_seed_too_large_for_memory_is_refused_with_its_size(tmp_path):
    settings = {"teacher.episodes": 10**6, "teacher.replay_lives": 0}
    with pytest.raises(UsageError, match=r"one seed of narvekar needs about [\d,.]+ GB"):
        rteach.compare("fetch-reach-linear", "narvekar", settings=settings, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("domain", "recipe"),
    [(name, "default") for name in DOMAINS if name != "fetch-reach"]
    + [(name, "thesis") for name in ("maze", "four-rooms", "step-size", "cartpole-physics")],
)
def test_every_method_traces_in_every_domain(domain, recipe):
    usual = comparison_plan(domain)
    methods = methods_of(load(domain).domain)
    suited = [name for name, method in methods.items() if not method.lack(usual.process)]
    plan = comparison_plan(domain, suited, recipe=recipe)
    assert manifest_of(plan, "cpu").measure() == manifest_of(usual, "cpu").measure()
    # The recipes change only the teachers that learn.
    for method in (name for name in suited if methods[name].learns or recipe == "default"):
        curves = MethodPrograms(plan, method).by_name["test"].traced.results
        assert curves.scores.shape == (
            plan.settings["evaluation"].students,
            plan.process.iterations,
        )
        assert MethodPrograms(plan, method).seed_bytes >= 2 * 4 * curves.scores.size


def test_the_forecast_weighs_each_method_by_its_own_speed():
    forecast = Forecast({"slow": 10, "fast": 100}, workers=2)
    assert forecast.seconds_left() is None
    forecast.add("fast", 50, 1.0)
    assert (forecast.seconds_left(), forecast.is_whole) == (pytest.approx(1 / 2), False)
    forecast.add("slow", 0.5, 2.0)
    assert forecast.is_whole
    assert forecast.seconds_left() == pytest.approx((38 + 1) / 2)
    forecast.add("slow", 8.75, 35.0)
    assert forecast.seconds_left() == pytest.approx(3)
