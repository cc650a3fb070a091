"""Writing a report: seeds.csv, tables, figures and one self-contained page."""

from base64 import b64encode
from io import BytesIO
from typing import Any

import jinja2
import matplotlib
import pandas as pd

from rteach.reporting.curricula import curricula
from rteach.reporting.figures import STYLE, Plot, curves
from rteach.reporting.results import Results
from rteach.reporting.sweeps import SweepResults
from rteach.reporting.tables import Table, tables, tuning_table
from rteach.storage.folder import replacing, slug

_PAGES = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def write(results: Results | SweepResults) -> None:
    """With several problems, each has a folder of its own among the tables and the figures."""

    def save(name: str, content: str | bytes) -> None:
        with replacing(results.path / name) as file:
            file.write(content.encode() if isinstance(content, str) else content)

    def saved(table: Table, place: str = "") -> Table:
        save(f"tables/{place}{table.name}.md", table.markdown())
        save(f"tables/{place}{table.name}.tex", table.latex())
        return table

    def section(problem: Results, place: str) -> dict[str, Any]:
        made, pictures = [saved(table, place) for table in tables(problem)], []
        for plot in (*curves(problem), *curricula(problem)):
            plot.figure.suptitle(problem.label, size="medium")
            save(f"figures/{place}{plot.name}.pdf", _render(plot, "pdf"))
            plot.figure.set_layout_engine("none")  # laid out once is enough
            pictures.append((plot.title, plot.caption, b64encode(_render(plot, "svg")).decode()))
        teachers = pd.DataFrame(
            {name: m.teacher for name, m in problem.methods.items() if m.teacher}
        )
        return {"results": problem, "tables": made, "pictures": pictures, "teachers": teachers}

    problems, notes, tuning = [results] if isinstance(results, Results) else [], [], None
    if isinstance(results, SweepResults):
        problems, notes = list(results.problems.values()), results.notes
        if len(results.tuning):
            save("tuning.csv", results.tuning.to_csv(index=False, lineterminator="\n"))
            tuning = saved(tuning_table(results.tuning))
    save("seeds.csv", results.seeds.to_csv(index=False, lineterminator="\n"))
    with matplotlib.rc_context(STYLE):
        sections = [
            section(problem, f"{number}-{slug(problem.label)}/" * (len(problems) > 1))
            for number, problem in enumerate(problems, 1)
        ]
    page = _PAGES.get_template("page.html")
    save("report.html", page.render(sections=sections, notes=notes, tuning=tuning))


def _render(plot: Plot, kind: str) -> bytes:
    buffer = BytesIO()
    metadata: Any = _UNDATED[kind]
    plot.figure.savefig(buffer, format=kind, metadata=metadata)
    return buffer.getvalue()
