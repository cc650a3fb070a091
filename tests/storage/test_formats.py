"""A folder written by version 0.1.0, less its report, must open in every later release."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import rteach

STORED = Path(__file__).parents[1] / "data/format-1"


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(STORED, tmp_path / "run")


def test_its_report_has_the_rows_that_it_had(run):
    rteach.report(run)
    then, now = (pd.read_csv(folder / "seeds.csv") for folder in (STORED, run))
    pd.testing.assert_frame_equal(now[then.columns], then)


def test_its_teachers_still_teach(run, tmp_path):
    now = rteach.evaluate(run, out=tmp_path / "again")
    assert now.seeds.teacher_steps.tolist() == [508, 504, 0, 0]
    assert not now.seeds.diverged.any()
