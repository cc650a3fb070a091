"""The `rteach` command."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

from rteach import api
from rteach.errors import UsageError

if TYPE_CHECKING:
    from rteach.reporting.results import Results

_INTERRUPTED = 130

app = typer.Typer(
    help="Train and compare teachers that steer other learners.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting; see `rteach list DOMAIN`."),
]
Out = Annotated[Path | None, typer.Option(help="The output folder. [default: under runs/]")]


@app.command()
def compare(
    domain: Annotated[str, typer.Argument(help="See `rteach list`.")],
    methods: Annotated[
        str | None, typer.Option(metavar="A,B", help="[default: pe-actions and the baselines]")
    ] = None,
    seeds: Annotated[int, typer.Option(help="Seeds for each method.")] = 30,
    first_seed: Annotated[int, typer.Option(help="To keep tuning seeds apart.")] = 0,
    recipe: Annotated[str, typer.Option(help="default or thesis.")] = "default",
    changes: Changes = None,
    out: Out = None,
) -> None:
    """Train teachers, test them on new students, and write a report."""
    settings = _settings(changes)
    _show(
        api.compare(
            domain, methods, seeds, recipe=recipe, settings=settings, first_seed=first_seed, out=out
        )
    )


@app.command()
def evaluate(
    run: Annotated[Path, typer.Argument(help="A finished run's folder.")],
    domain: Annotated[str | None, typer.Option(help="[default: the run's]")] = None,
    changes: Changes = None,
    out: Out = None,
) -> None:
    """Test a run's trained teachers on other students."""
    _show(api.evaluate(run, domain, settings=_settings(changes), out=out))


@app.command()
def report(
    runs: Annotated[list[Path], typer.Argument(help="Run folders.")], out: Out = None
) -> None:
    """Write a run's report again, or one report of several runs."""
    _show(api.report(*runs, out=out))


@app.command("list")
def list_(domain: Annotated[str | None, typer.Argument(help="Show its keys.")] = None) -> None:
    """List the domains, methods and recipes, or a domain's keys."""
    from rteach.reporting.terminal import print_table

    cells = api.available(domain).astype(str)
    print_table(cells, cells.shape[1], _console())


def _settings(changes: list[str] | None) -> dict[str, str]:
    settings = {}
    for change in changes or []:
        key, equals, value = change.partition("=")
        if not equals:
            raise UsageError(f"--set {change!r} has no value; write --set KEY=VALUE")
        settings[key] = value.strip()
    return settings


def _console() -> Console:
    return Console(width=None if sys.stdout.isatty() else 120, markup=False, highlight=False)


def _show(results: "Results") -> None:
    from rteach.reporting.terminal import show

    show(results, _console())


def main() -> None:
    try:
        status = app(args=sys.argv[1:] or ["--help"], standalone_mode=False)
        if status == _INTERRUPTED:
            print("rteach: stopped; the same command runs the unfinished seeds", file=sys.stderr)
        sys.exit(status)
    except (UsageError, OSError) as error:
        message = str(error)
    except typer.TyperException as error:
        message = f"{error.format_message()} See `rteach --help`."
    print("rteach:", *message.splitlines(), file=sys.stderr)
    sys.exit(2)
