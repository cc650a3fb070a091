"""Tables in a terminal."""

from typing import TYPE_CHECKING, Any

import pandas as pd
from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from rteach.reporting.results import Results
    from rteach.reporting.sweeps import SweepResults

_GAP, _WIDEST_CELL = 2, 40
_LEADERS = 3


def print_table(cells: pd.DataFrame, labels: int, console: Console) -> None:
    """Strings as a table whose first `labels` columns are names. Only prose is wrapped."""
    table = Table(box=SIMPLE_HEAD, padding=(0, 0, 0, 1), pad_edge=False, show_edge=False)
    for number, column in enumerate(cells):
        justify: Any = "left" if number < labels else "right"
        is_short = cells[column].str.len().max() <= _WIDEST_CELL
        table.add_column(Text(column), justify=justify, overflow="fold", no_wrap=is_short)
    for row in cells.to_numpy():
        table.add_row(*map(Text, row))
    console.print(table)


def _pieces(cells: pd.DataFrame, labels: int, width: int) -> list[pd.DataFrame]:
    """A table cut, if it is too wide, into several that each repeat its names."""
    needs = {name: _GAP + min(_WIDEST_CELL, max(map(len, [name, *cells[name]]))) for name in cells}
    names = list(cells.columns[:labels])
    pieces = [names.copy()]
    for column in cells.columns[labels:]:
        if pieces[-1] != names and sum(map(needs.__getitem__, [*pieces[-1], column])) > width:
            pieces.append(names.copy())
        pieces[-1].append(column)
    return [cells[piece] for piece in pieces]


def show(results: "Results | SweepResults", console: Console) -> None:
    from rteach.reporting.sweeps import SweepResults
    from rteach.reporting.tables import tables, tuning_table

    if isinstance(results, SweepResults):
        made = []
        if len(results.tuning):
            leaders = results.tuning.groupby(["problem", "method"], sort=False).head(_LEADERS)
            made.append(
                tuning_table(leaders)._replace(title="The best cells on their tuning seeds")
            )
        made += [table for each in results.problems.values() for table in tables(each)]
        notes = results.notes
    else:
        made, notes = tables(results), []
    for table in made:
        console.print(Text(f"\n{table.title}", "bold"))
        for piece in _pieces(table.cells, table.labels, console.width):
            console.line()
            print_table(piece, table.labels, console)
        console.print(Text(table.note, "dim"))
    for note in notes:
        console.print(Text(f"\n{note}", "bold"))
    console.print(Text(f"\nReport: {results.path / 'report.html'}"), soft_wrap=True)
