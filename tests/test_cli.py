import subprocess
import sys

import pytest

from rteach import cli
from rteach.domains import DOMAINS
from rteach.methods import METHODS


@pytest.fixture
def rteach(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["rteach", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("command", "suggestion"),
    [
        ("compare maez", "did you mean maze?"),
        ("compare maze --methods pe-action,random", "did you mean pe-actions?"),
        ("compare maze --methods zzz", "choose from pe-actions, "),
        ("compare maze --recipe theses", "did you mean thesis?"),
        ("compare maze --set teacher.episode=3", "did you mean teacher.episodes?"),
        ("compare maze --set learning_rate=1", "student.learning_rate or teacher.learning_rate?"),
        ("compare maze --set zzz=1", "rteach list"),
        ("compare maze --set teacher.episodes", "write --set KEY=VALUE"),
        ("compare maze --set teacher.episodes=0", "greater than or equal to 1"),
        ("compare maze --set teacher.episodes=many", "valid integer"),
        ("compare maze --set teacher.learning_rate=nan", "finite number"),
        ("compare maze --set student.learning_rate=2", "less than or equal to 1"),
        ("compare maze --set student.algorithm=sarsaa", "did you mean sarsa?"),
        ("compare maze --set domain.layout=missing.txt", "give the path of a text file"),
        ("compare four-rooms --set student.minibatches=5", "must divide the 128 steps"),
        ("compare maze --seeds 0", "ask for 1 to"),
        ("compare maze --seeds x", "--seeds"),
        ("compare maze --seed 3", "--seeds"),
        ("compre maze", "compare"),
        ("report nowhere", "is not a run"),
    ],
)
def test_a_mistake_gets_one_line_with_a_suggestion(rteach, tmp_path, command, suggestion):
    status, out, err = rteach(*command.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert suggestion in err
    assert not list(tmp_path.iterdir())


def test_compare_prints_the_table_and_report_prints_it_again(rteach, finished, tiny, tmp_path):
    changes = [word for key, value in tiny.items() for word in ("--set", f"{key}={value}")]
    status, out, _ = rteach(
        "compare", "Maze", "--methods", "pe-actions, Random", "--seeds", 3, *changes
    )
    assert status == 0
    assert f"{finished.summary.auc['pe-actions']:.1f} ±" in out
    assert (tmp_path / "runs/maze/seeds.csv").read_text() == (
        finished.path / "seeds.csv"
    ).read_text()
    assert rteach("report", "runs/maze")[:2] == (0, out)


def test_list_names_everything(rteach):
    assert {*DOMAINS, *METHODS, "default", "thesis"} <= set(rteach("list")[1].split())
    assert {"domain.layout", "teacher.episodes"} <= set(rteach("list", "maze")[1].split())


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "rteach", "--help"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "compare" in ran.stdout
    assert not {"jax", "pandas", "matplotlib", "scipy"} & set(ran.stderr.split())
