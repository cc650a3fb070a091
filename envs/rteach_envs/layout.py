"""Grid layouts written as text: `#` wall, `.` floor, `G` goal, and a mark for each start."""

import re
import string
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array

Cell = tuple[int, int]

WALL, FLOOR, GOAL = "#", ".", "G"
START_MARKS = string.digits + string.ascii_uppercase.replace(GOAL, "")
MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1))  # up, down, left, right
MAX_CELLS = 250_000
UNREACHABLE = 10 * MAX_CELLS

_NOTATION = frozenset(WALL + FLOOR + GOAL + START_MARKS)


class LayoutError(ValueError):
    """The text does not describe a grid that can be solved."""


@dataclass(frozen=True)
class Layout:
    """A rectangular grid with one goal, which can be reached from start `0`, the target."""

    rows: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "Layout":
        """Read a grid. A title, blank lines, spaces around rows and letter case do not matter."""
        lines = [(n, line.strip()) for n, line in enumerate(text.splitlines(), 1) if line.strip()]
        while len(lines) > 1 and _is_title(lines[0][1], width=len(lines[-1][1])):
            del lines[0]
        _check_rectangle(lines)
        layout = cls(tuple(line.upper() for _, line in lines))
        layout._check_marks()
        if layout.shortest_path == UNREACHABLE:
            raise LayoutError("the goal cannot be reached from start 0; open a path in the walls")
        return layout

    @property
    def walls(self) -> NDArray[np.bool_]:
        return np.array([list(row) for row in self.rows]) == WALL

    @cached_property
    def goal(self) -> Cell:
        return self._find(GOAL)[0]

    @cached_property
    def starts(self) -> dict[str, Cell]:
        """The cell of each start, in the order of their marks."""
        return {mark: cells[0] for mark in START_MARKS if (cells := self._find(mark))}

    @cached_property
    def shortest_path(self) -> int:
        """The fewest moves from the target's start to the goal."""
        return int(self.distances([self.goal], [self.starts["0"]])[0, 0])

    @cached_property
    def landmark_distances(self) -> NDArray[np.int_]:
        """The fewest moves between every two of the starts and, last, the goal."""
        landmarks = [*self.starts.values(), self.goal]
        return self.distances(landmarks, landmarks)

    @cached_property
    def moves(self) -> NDArray[np.int32]:
        """The cell to which each move leads, `[cells, moves]`. A wall leaves the mover in place."""
        number = self.numbers()
        after = [
            [number.get((row + down, column + right), n) for down, right in MOVES]
            for (row, column), n in number.items()
        ]
        return np.array(after, np.int32)

    def numbers(self) -> dict[Cell, int]:
        """A number for each cell that is not a wall, in reading order."""
        cells = np.argwhere(~self.walls).tolist()
        return {(row, column): number for number, (row, column) in enumerate(cells)}

    def distances(self, sources: list[Cell], ends: list[Cell]) -> NDArray[np.int_]:
        """The fewest moves from each source to each end, or `UNREACHABLE`."""
        number, after = self.numbers(), self.moves.ravel()
        rows = np.arange(len(after) + 1, step=len(MOVES), dtype=np.int32)
        graph = csr_array((np.ones(len(after)), after, rows), shape=(len(number), len(number)))
        found = csgraph.dijkstra(graph, indices=[number[cell] for cell in sources], unweighted=True)
        return np.minimum(found[:, [number[cell] for cell in ends]], UNREACHABLE).astype(int)

    def _find(self, mark: str) -> list[Cell]:
        return [(r, at.start()) for r, row in enumerate(self.rows) for at in re.finditer(mark, row)]

    def _check_marks(self) -> None:
        if not self._find(GOAL):
            raise LayoutError("there is no goal; mark one cell with G")
        if not self._find("0"):
            raise LayoutError("the target has no start; mark one cell with 0 (zero)")
        for mark in GOAL + START_MARKS:
            if (count := len(self._find(mark))) > 1:
                raise LayoutError(f"{mark} marks {count} cells; use each mark once")


def _is_title(line: str, width: int) -> bool:
    """Mostly words, and not possibly a row of the grid."""
    in_words = sum(map(len, re.findall(r"[^\W\d_]{2,}", line)))
    could_be_row = len(line) == width and set(line.upper()) <= _NOTATION
    return in_words > line.count(WALL) + line.count(FLOOR) and not could_be_row


def _check_rectangle(lines: list[tuple[int, str]]) -> None:
    if not lines:
        raise LayoutError("it is empty; draw rows of # (wall) and . (floor) with a G and a 0")
    if (cells := sum(len(line) for _, line in lines)) > MAX_CELLS:
        raise LayoutError(f"it has {cells:,} cells; use at most {MAX_CELLS:,}")
    first_number, first = lines[0]
    for number, line in lines:
        if strangers := [char for char in line if char.upper() not in _NOTATION]:
            raise LayoutError(
                f"line {number} has {strangers[0]!r}; "
                "use # (wall), . (floor), G (goal), and 0-9 or other letters (starts)"
            )
        if len(line) != len(first):
            raise LayoutError(
                f"line {number} has {len(line)} cells and line {first_number} has {len(first)}; "
                "give every row the same length"
            )
