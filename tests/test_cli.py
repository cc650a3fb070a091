import subprocess
import sys

import pytest

from rteach.config.methods import METHODS
from rteach.domains import DOMAINS
from support import as_options


@pytest.mark.parametrize(
    ("line", "suggestion"),
    [
        ("compare maez", "did you mean maze?"),
        ("compare maze --methods pe-action,random", "did you mean pe-actions?"),
        ("compare maze --methods zzz", "choose from pe-actions, "),
        ("compare maze --recipe theses", "did you mean thesis?"),
        ("compare maze --set teacher.episode=3", "did you mean teacher.episodes?"),
        ("compare maze --set learning_rate=1", "student.learning_rate or teacher.learning_rate or"),
        ("compare maze --set zzz=1", "rteach list"),
        ("compare maze --set teacher.episodes", "write --set KEY=VALUE"),
        ("compare maze --set teacher.episodes=0", "greater than or equal to 1"),
        ("compare maze --set teacher.episodes=many", "valid integer"),
        ("compare maze --set teacher.learning_rate=nan", "finite number"),
        ("compare maze --set student.learning_rate=2", "less than or equal to 1"),
        ("compare maze --set student.algorithm=sarsaa", "did you mean sarsa?"),
        ("compare maze --set domain.layout=missing.txt", "give the path of a text file"),
        ("compare four-rooms --set student.minibatches=5", "must divide the 128 steps"),
        ("compare maze --set student.learning_rate=0.9..0.1", "write LOW..HIGH"),
        ("compare maze --set student.epsilon=0..0.1:log", "LOW above 0"),
        ("compare maze --set student.learning_rate=0.1..2", "less than or equal to 1"),
        ("compare maze --set student.episodes=1..5", "list its values as A|B"),
        ("compare step-size --set student.width=8|16", "changes the student's shape"),
        ("compare step-size --set student.optimiser=chain", "an optimiser in optax"),
        ("compare step-size --methods plr", "plr needs a `trial`"),
        ("compare maze --methods cosine", "choose from"),
        ("compare mine.py:make", "there is no file mine.py"),
        ("compare mine.py", "write file.py:name"),
        ("compare no_such_module:make", "No module named"),
        ("compare maze --checkpoint-seconds -1", "give 0 or more"),
        ("sweep nothing.toml", "nothing.toml: there is no such file"),
        ("sweep nothing.toml --shard 4/3", "I from 1 to N"),
        ("compare maze --seeds 0", "ask for 1 to"),
        ("compare maze --seeds x", "--seeds"),
        ("compare maze --seed 3", "--seeds"),
        ("compre maze", "compare"),
        ("report nowhere", "is not a run"),
    ],
)
def test_a_mistake_gets_one_line_with_a_suggestion(command, tmp_path, line, suggestion):
    status, out, err = command(*line.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert suggestion in err
    assert not list(tmp_path.iterdir())


def test_compare_prints_the_table_and_report_prints_it_again(command, finished, tiny, tmp_path):
    status, out, _ = command(
        "compare", "Maze", "--methods", "pe-actions, Random", "--seeds", 3, *as_options(tiny)
    )
    assert status == 0
    assert f"{finished.summary.auc['pe-actions']:.1f} ±" in out
    assert (tmp_path / "runs/maze/seeds.csv").read_text() == (
        finished.path / "seeds.csv"
    ).read_text()
    assert command("report", "runs/maze")[:2] == (0, out)


def test_list_names_everything(command):
    assert {*DOMAINS, *METHODS, "default", "thesis"} <= set(command("list")[1].split())
    assert {"domain.layout", "teacher.episodes"} <= set(command("list", "maze")[1].split())


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "rteach", "--help"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "compare" in ran.stdout
    assert not {"jax", "pandas", "matplotlib", "scipy", "numpy", "pydantic"} & set(
        ran.stderr.split()
    )
