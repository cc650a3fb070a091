import json
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from rich.console import Console

import rteach
from rteach import UsageError
from rteach.reporting.curricula import stage_shares
from rteach.reporting.tables import Table, tables
from rteach.reporting.terminal import show
from support import write_run


def test_the_report_is_self_contained_with_figures_and_tables_beside_it(finished):
    page = (finished.path / "report.html").read_text()
    assert len(re.findall(r'src="data:image/svg\+xml', page)) == page.count("src=") == 4
    assert "href=" not in page
    figures = {file.stem: file.read_bytes()[:4] for file in finished.path.glob("figures/*.pdf")}
    names = ["students", "teachers", "curriculum-grid", "curriculum-time"]
    assert figures == dict.fromkeys(names, b"%PDF")
    auc = f"{finished.summary.auc['pe-actions']:.1f}"
    for name in ("report.html", "tables/summary.md", "tables/summary.tex"):
        assert auc in (finished.path / name).read_text()


def test_a_plot_has_the_chosen_methods_in_the_reports_colours(tmp_path):
    results = rteach.load(write_run(tmp_path, {"pe-actions": [1, 2, 6], "random": [1, np.nan, 3]}))
    every, chosen = Figure().subplots(1, 2)
    rteach.plot(results, every)
    rteach.plot(results, chosen, ["Random"])
    assert chosen.get_legend_handles_labels()[1] == ["random", "threshold"]
    assert [line.get_ydata().sum() for line in every.lines[:2]] == pytest.approx([3, 2])
    assert every.lines[0].get_color() != every.lines[1].get_color() == chosen.lines[0].get_color()
    with pytest.raises(UsageError, match="did you mean random"):
        rteach.plot(results, chosen, "pe-actions,randon")


def test_latex_rows_start_with_text_and_need_no_bitmap_font():
    cells = pd.DataFrame({"Method": ["[a]", "*b"], "AUC": ["1 ± 2", "3 [2, 4]"]})
    rows = Table("name", "title", "note", cells).latex().splitlines()[5:7]
    assert rows == [r"{[}a] & 1 $\pm$ 2 \\", r"{*}b & 3 [2, 4] \\"]


def test_stages_are_thirds_of_each_students_time_under_teaching():
    actions = np.array([[0, 1, 2, 0, 0, 0], [0, 0, 1, 2, 2, 2]])
    taught = np.array([[1, 1, 1, 0, 0, 0], [1] * 6], bool)
    np.testing.assert_allclose(
        stage_shares(actions, taught, 3), [[1, 0, 0], [0, 0.75, 0.25], [0, 0, 1]]
    )


def test_diverged_and_unfinished_seeds_are_named(tmp_path):
    aucs = {"pe-actions": [1, np.nan, 3], "l2t": [np.nan] * 3, "random": [1.0]}
    results = rteach.report(write_run(tmp_path, aucs))
    assert results.summary.auc["pe-actions"] == 2
    table = (tmp_path / "tables/summary.md").read_text()
    for note in ("2 (diverged: 1)", "0 (diverged: 0, 1, 2)", "1 (2 unfinished)"):
        assert note in table


def test_runs_are_joined_and_no_seed_counts_twice(tmp_path):
    first = write_run(tmp_path / "a", {"pe-actions": [1.0, 2.0]})
    second = write_run(tmp_path / "b", {"pe-actions": [2.0, 3.0]}, first_seed=1)
    assert rteach.load(first, second, first).seeds.auc.tolist() == [1, 2, 3]


def test_teachers_trained_differently_stay_apart_and_names_stay_text(tmp_path):
    first = write_run(tmp_path / "<b>$x_1|%", {"pe-actions": [1.0]}, actions=["<i>", "$\\bad$"])
    second = write_run(tmp_path / "b", {"pe-actions": [2.0]}, teacher={"episodes": 4})
    results = rteach.report(first, second, out=tmp_path / "both")
    assert results.summary.auc.tolist() == [1, 2]
    assert "&lt;b&gt;$x_1|%" in (results.path / "report.html").read_text()
    assert r"\<b\>\$x\_1\|%" in (results.path / "tables/summary.md").read_text()
    assert r"$<$b$>$\$x\_1$|$\%" in (results.path / "tables/summary.tex").read_text()
    with pytest.raises(UsageError, match="holds a run"):
        rteach.report(first, second, out=second)


def edited(run, **changes):
    file = run / "run.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))
    return run


def test_runs_that_measure_different_things_are_not_mixed(tmp_path):
    runs = [write_run(tmp_path / name, {"random": [1.0]}) for name in "ab"]
    with pytest.raises(UsageError, match="domain is fetch-reach-linear, not fetch-reach"):
        rteach.load(
            edited(runs[0], domain="fetch-reach"), edited(runs[1], domain="fetch-reach-linear")
        )


@pytest.mark.parametrize("change", [{"format": 99}, {"methods": {"../elsewhere": None}}])
def test_a_strange_manifest_is_refused(tmp_path, change):
    with pytest.raises(UsageError, match="damaged or from a later rteach"):
        rteach.load(edited(write_run(tmp_path, {"random": [1.0]}), **change))


def test_pickled_results_are_not_opened(tmp_path):
    file = next(write_run(tmp_path, {"random": [1.0]}).glob("results/random/*"))
    np.savez(file, seed=np.array([print], object))
    with pytest.raises(UsageError, match="damaged"):
        rteach.load(tmp_path)


def test_results_carry_their_own_domain_and_that_of_their_teachers(tmp_path):
    run = write_run(tmp_path, {"pe-actions": [1.0], "random": [0.0]})
    source = json.loads((run / "run.json").read_text()) | {"domain": "fetch-reach-linear"}
    results = rteach.report(edited(run, domain="fetch-reach", trained_in=source))
    assert results.seeds.domain.tolist() == ["fetch-reach"] * 2
    assert results.seeds.trained_on.tolist() == ["fetch-reach-linear", ""]
    for file in (run / "report.html", *run.glob("tables/*")):
        assert "fetch-reach (teachers from fetch-reach-linear)" in file.read_text()


@pytest.mark.parametrize("width", [50, 80, 200])
def test_a_terminal_of_any_width_shows_every_cell_whole(tmp_path, capsys, width):
    results = rteach.load(write_run(tmp_path, {"pe-actions": [1, np.nan, 3], "random": [0.0] * 3}))
    show(results, Console(width=width))
    *lines, _ = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= width
    for table in tables(results):
        assert all(any(cell in line for line in lines) for cell in table.cells.to_numpy().flat)
