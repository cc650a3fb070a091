"""Tables in a terminal."""

from typing import TYPE_CHECKING

import pandas as pd
from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from rteach.reporting.results import Results


def grid(cells: pd.DataFrame, labels: int) -> Table:
    """Strings as a table, with the first `labels` columns to the left. No word is cut."""
    table = Table(box=SIMPLE_HEAD, padding=(0, 0, 0, 1), pad_edge=False, show_edge=False)
    for number, column in enumerate(cells):
        words = " ".join([column, *cells[column]]).split()
        table.add_column(
            Text(column),
            justify="left" if number < labels else "right",
            overflow="fold",
            min_width=min(30, max(map(len, words))),
        )
    for row in cells.to_numpy():
        table.add_row(*map(Text, row))
    return table


def show(results: "Results", console: Console) -> None:
    from rteach.reporting.tables import tables

    for table in tables(results):
        console.print(Text(f"\n{table.title}", "bold"))
        console.print(grid(table.cells, table.labels), crop=False)
        console.print(Text(table.note, "dim"))
    console.print(Text(f"\nReport: {results.path / 'report.html'}"), soft_wrap=True)
