"""The command line. Each command imports its stage when it runs, so that the light ones start at once."""

import io
import re
import sys

import typer

from pipeline.cli import datasets, exchange, merging, networks, reporting, studies, using

_INTERRUPTED = 130
"""The exit code that Typer gives Ctrl-C."""

app = typer.Typer(
    help="Find which 2D pose estimator, or merge of several, should feed a 2D-to-3D lifter. Lists are comma-separated.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _module in (studies, datasets, networks, exchange, merging, reporting, using):
    app.add_typer(_module.commands)


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A terminal that lacks a name's letters must not stop the work.
    try:
        app(arguments, prog_name="liftbench")
    except SystemExit as stop:
        if stop.code == _INTERRUPTED:
            print("Interrupted. Finished work is kept, and the same command resumes.", file=sys.stderr)
        raise
    except Exception as error:
        from pipeline.console import complain
        from posecore.errors import UserError

        if not isinstance(error, UserError | OSError):
            raise
        cause = re.sub(r"^\[Errno \d+\] ", "", str(error))
        complain(f"Error: {error}" if isinstance(error, UserError) else f"Error: {cause}. Finished work is kept.")
        sys.exit(2)
