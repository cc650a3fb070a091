import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.sparse.csgraph import shortest_path

from rteach import UsageError
from rteach.config.plan import comparison_plan
from rteach.domains.grid import route
from rteach_envs.layout import UNREACHABLE, Layout
from support import SMALL_MAZE


def process_of(tmp_path, content, domain="maze"):
    file = tmp_path / "layout.txt"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return comparison_plan(domain, settings={"domain.layout": file}).process


def chain(process):
    return list(dict.fromkeys(route(process.distances).tolist()))


def test_the_thesis_maze_has_its_known_paths_threshold_and_curriculum():
    process = comparison_plan("maze").process
    paths = np.where(process.distances == UNREACHABLE, -1, process.distances)[-1, :-1]
    assert paths.tolist() == [25, 21, -1, -1, 21, 16, 10, 5, 17, 17, -1]
    assert (process.threshold, process.learner.horizon, process.easiest(None)) == (0.77, 40, 7)
    assert chain(process) == [7, 6, 5, 4, 0]
    np.testing.assert_allclose(process.mastery[paths > 0], 0.7)


def test_the_thesis_rooms_have_their_known_curriculum():
    process = comparison_plan("four-rooms").process
    assert chain(process) == [5, 4, 3, 2, 0]
    assert (process.learner.horizon, process.easiest(None)) == (40, 5)


@pytest.mark.parametrize(("path", "limit"), [(1, 40), (26, 42), (100, 160), (1000, 1600)])
def test_threshold_and_time_limit_follow_from_the_layout(tmp_path, path, limit):
    process = process_of(tmp_path, "0" + "." * (path - 1) + "G")
    assert process.learner.horizon == limit
    two_over, three_over = 0.99 ** (path + 1), 0.99 ** (path + 2)
    assert three_over < process.threshold < two_over
    assert process.mastery[0] < 0.99 ** (path - 1)


@given(arrays(bool, st.tuples(st.integers(1, 6), st.integers(1, 6)), fill=st.nothing()))
def test_distances_equal_floyd_and_warshalls(walls):
    assume(not walls.all())
    layout = Layout(tuple("".join(row) for row in np.where(walls, "#", ".")))
    cells = np.argwhere(~walls)
    neighbours = np.abs(cells[:, None] - cells).sum(axis=2) == 1
    expected = np.nan_to_num(shortest_path(neighbours.astype(float), "FW"), posinf=UNREACHABLE)
    cells = list(map(tuple, cells))
    np.testing.assert_array_equal(layout.distances(cells, cells), expected)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + SMALL_MAZE,
        SMALL_MAZE.replace("\n", "\r\n"),
        SMALL_MAZE.replace("\n", " \t\n\n  "),
        SMALL_MAZE.lower(),
        SMALL_MAZE.rstrip(),
        "My maze\n\n" + SMALL_MAZE,
        "# Maze 2\nby me\n" + SMALL_MAZE,
    ],
)
def test_a_layout_reads_the_same_however_it_is_saved(tmp_path, saved):
    assert process_of(tmp_path, saved).grid() == tuple(SMALL_MAZE.split())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("0..", "no goal; mark one cell with G"),
        ("1.G", "no start; mark one cell with 0"),
        ("0#G", "cannot be reached"),
        ("0GG", "G marks 2 cells"),
        ("0.G\n1.1", "1 marks 2 cells"),
        ("0.G\n\n..", "line 3 has 2 cells"),
        ("..?\n0.G", "line 1 has '\\?'"),
        ("0.G".encode("utf-16"), "save it as UTF-8"),
        pytest.param("0" + "." * 2000 + "G", "2,001 moves", id="far"),
        pytest.param("0G" + "." * 300_000, "at most 250,000", id="huge"),
    ],
)
def test_a_bad_layout_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(UsageError, match=cause):
        process_of(tmp_path, content)


def test_rooms_too_small_for_the_convolutions_are_refused(tmp_path):
    with pytest.raises(UsageError, match="4 by 7; give each side 7 to 50"):
        process_of(tmp_path, SMALL_MAZE, "four-rooms")
