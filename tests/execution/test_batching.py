"""Seeds and cells that share a batch, as on an accelerator, give what they give alone."""

import shutil
from dataclasses import replace

import jax
import pandas as pd
import pytest

import rteach
from rteach import UsageError
from rteach.config.plan import comparison_plan
from rteach.execution import container, machine
from rteach.execution.batch import BatchShape, SeedBatch
from rteach.execution.machine import Machine
from rteach.execution.programs import MethodPrograms
from support import as_table

GRID = (
    "teacher.learning_rate = [0.003, 0.03]\nstudent.epsilon = [0.01, 0.2]\nexp3s.epsilon = [0, 1]"
)


class Enough(Exception):
    pass


def compare(out, tiny, **options):
    return rteach.compare("maze", "pe-actions,random", 3, settings=tiny, out=out, **options).seeds


@pytest.fixture
def calls(monkeypatch):
    """The arguments of each call of a batch's `start`, `refill` and `test`."""
    seen = {"start": [], "refill": [], "test": []}
    for name, log in seen.items():

        def spy(batch, *arguments, log=log, method=getattr(SeedBatch, name)):  # noqa: B008
            log.append(arguments[0])
            return method(batch, *arguments)

        monkeypatch.setattr(SeedBatch, name, spy)
    return seen


@pytest.fixture(scope="module")
def grid(tmp_path_factory, tiny):
    """A sweep file, and its results with each seed run alone."""
    file = tmp_path_factory.mktemp("grid") / "grid.toml"
    short_rounds = tiny | {"teacher.round_steps": 3}  # so that seeds finish in different ones
    # The tests need equal choices alone and in a batch, so they fix what the recipe would derive.
    short_rounds |= {"teacher.stickiness": 0.0, "teacher.return_steps": 2}
    file.write_text(
        'domains = "maze"\nmethods = "pe-actions,exp3s"\nseeds = 2\ntuning_seeds = 0\n'
        f"[set]\n{as_table(short_rounds)}[grid]\n{GRID}"
    )
    return file, rteach.sweep(file, out=file.parent / "alone").seeds


def test_cells_that_differ_in_numbers_share_a_refilled_batch(grid, batches_of, calls, tmp_path):
    batches_of(4)
    together = rteach.sweep(grid[0], out=tmp_path)
    pd.testing.assert_frame_equal(together.seeds, grid[1])
    assert together.seeds.auc.nunique() > 8
    assert len(list(tmp_path.glob("cells/*/results"))) == 8
    assert len({lane.programs for lane in calls["start"][0]}) == 2
    assert any(0 < len(newcomers) < 4 for newcomers in calls["refill"])
    assert [len(lanes) for lanes in calls["test"]] == [4, 4]


def test_a_batch_of_cells_resumes_and_so_does_one_cell_alone(grid, batches_of, calls, tmp_path):
    def stop(metrics):
        if any(calls["refill"]) and metrics.values.get("episodes", 0) > 20:
            raise Enough

    batches_of(4)
    with pytest.raises(Enough):
        rteach.sweep(grid[0], out=tmp_path, checkpoint_seconds=0, callback=stop)
    assert list(tmp_path.glob("cells/*/checkpoints/*/0*"))
    pd.testing.assert_frame_equal(rteach.sweep(grid[0], out=tmp_path).seeds, grid[1])
    assert not list(tmp_path.glob("cells/*/checkpoints"))

    shutil.rmtree(max(tmp_path.glob("cells/*pe-actions*")))
    calls["start"].clear()
    pd.testing.assert_frame_equal(rteach.sweep(grid[0], out=tmp_path).seeds, grid[1])
    assert [len(lanes) for lanes in calls["start"]] == [2]


def test_a_device_that_runs_out_halves_its_batch_and_loses_nothing(
    finished, tiny, batches_of, calls, tmp_path, monkeypatch
):
    advance, rounds = SeedBatch.advance, []

    def run_out(batch):
        rounds.append(len(shares := advance(batch)))
        if len(shares) > 1 and len(rounds) == 3:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")
        return shares

    batches_of(2)
    monkeypatch.setattr(SeedBatch, "advance", run_out)
    pd.testing.assert_frame_equal(compare(tmp_path, tiny, checkpoint_seconds=0), finished.seeds)
    assert [[lane.seed for lane in lanes] for lanes in calls["start"]] == [[0, 1], [0], [1], [2]]


def test_a_device_that_cannot_hold_one_seed_says_so(tiny, tmp_path, monkeypatch):
    def run_out(batch):
        raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")

    monkeypatch.setattr(SeedBatch, "advance", run_out)
    with pytest.raises(UsageError, match="ran out of memory for one seed of pe-actions"):
        compare(tmp_path, tiny)


def test_xlas_analysis_narrows_a_batch_whose_states_alone_would_fit(
    finished, tiny, batches_of, calls, tmp_path, monkeypatch
):
    programs = MethodPrograms(comparison_plan("maze", "pe-actions", settings=tiny), "pe-actions")
    one, two = (BatchShape(programs, width, 1, {}).device_bytes(None) for width in (1, 2))
    assert 2 * programs.seed_bytes < 0.95 * two > one
    batches_of(2)
    small = replace(Machine.here(), device_memory=0.95 * two)
    monkeypatch.setattr(Machine, "here", lambda: small)
    pd.testing.assert_frame_equal(compare(tmp_path, tiny), finished.seeds)
    assert [len(lanes) for lanes in calls["start"]] == [1, 1, 1]


def test_the_next_method_compiles_before_this_one_has_run(tiny, batches_of, tmp_path, monkeypatch):
    compilations, asked, at_first_round = BatchShape.compilations, set(), []

    def spy(shape):
        asked.add(shape.programs.method)
        return compilations(shape)

    batches_of(2)
    monkeypatch.setattr(BatchShape, "compilations", spy)
    compare(tmp_path, tiny, callback=lambda _: at_first_round.append(set(asked)))
    assert at_first_round[0] == {"pe-actions", "random"}


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/job/step",
            {
                "job/cpu.max": "50000 100000",
                "job/step/cpu.max": "max 100000",
                "job/memory.max": "2000000000",
                "job/step/memory.max": "max",
                "job/memory.stat": "anon 500000000\nfile 900000000",
            },
        ),
        (
            "4:memory:/docker/hidden\n3:cpu,cpuacct:/docker/hidden",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "50000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "2000000000",
                "memory/memory.stat": "total_cache 900000000\ntotal_rss 500000000",
            },
        ),
    ],
)
def test_a_containers_limits_hold(membership, files, tmp_path, monkeypatch):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(container, "_ROOT", tmp_path)
    monkeypatch.setattr(container, "_MEMBERSHIP", tmp_path / "membership")
    assert (machine.cores(), Machine.here().host_memory) == (1, 0.8 * 1.5e9)
