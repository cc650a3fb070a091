"""Writing a report: seeds.csv, tables, figures and one self-contained page."""

from base64 import b64encode
from io import BytesIO
from typing import Any

import jinja2
import matplotlib
import pandas as pd

from rteach.folder import replacing
from rteach.reporting.curricula import curricula
from rteach.reporting.figures import STYLE, Plot, curves
from rteach.reporting.results import Results
from rteach.reporting.tables import tables

_PAGES = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def write(results: Results) -> None:
    def save(name: str, content: str | bytes) -> None:
        with replacing(results.path / name) as file:
            file.write(content.encode() if isinstance(content, str) else content)

    save("seeds.csv", results.seeds.to_csv(index=False, lineterminator="\n"))
    for table in (made := tables(results)):
        save(f"tables/{table.name}.md", table.markdown())
        save(f"tables/{table.name}.tex", table.latex())
    pictures = []
    with matplotlib.rc_context(STYLE):
        for plot in (*curves(results), *curricula(results)):
            plot.figure.suptitle(results.label, size="medium")
            save(f"figures/{plot.name}.pdf", _render(plot, "pdf"))
            plot.figure.set_layout_engine("none")  # laid out once is enough
            pictures.append((plot, b64encode(_render(plot, "svg")).decode()))
    page = _PAGES.get_template("page.html")
    teachers = {name: m.teacher for name, m in results.methods.items() if m.teacher}
    context = {"tables": made, "pictures": pictures, "teachers": pd.DataFrame(teachers)}
    save("report.html", page.render(run=results.manifest, label=results.label, **context))


def _render(plot: Plot, kind: str) -> bytes:
    buffer = BytesIO()
    metadata: Any = _UNDATED[kind]
    plot.figure.savefig(buffer, format=kind, metadata=metadata)
    return buffer.getvalue()
