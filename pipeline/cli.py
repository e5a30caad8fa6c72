"""The command line, which is made from the commands' options."""

import atexit
import gc
import inspect
import io
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from pkgutil import resolve_name
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from pipeline.commands import Command
from pipeline.console import complain
from pipeline.jobs.options import Hardware, Slurm
from pipeline.options import Writing, flag, option
from posecore.errors import UserError

COMMANDS = {
    "demo": "pipeline.commands.demo:Demo",
    "run": "pipeline.experiments.command:RunExperiment",
    "prepare": "pipeline.commands.prepare:Prepare",
    "extract": "pipeline.commands.extract:Extract",
    "finetune": "pipeline.commands.finetune:Finetune",
    "import": "pipeline.commands.importing:Import",
    "merge": "pipeline.commands.merging:MergeInputs",
    "lift": "pipeline.commands.lift:Lift",
    "report": "pipeline.commands.report:Report",
    "compare": "pipeline.commands.compare:Compare",
    "export": "pipeline.commands.export:Export",
    "predict": "pipeline.commands.predict:Predict",
    "status": "pipeline.commands.status:Status",
    "models": "pipeline.commands.models:Models",
}
_ABOUT = "Find which 2D pose estimator, or merge of several, should feed a 2D-to-3D lifter. Lists are comma-separated."
_INTERRUPTED = 130
"""The exit code that Typer gives Ctrl-C."""
_WORKSPACE = FieldInfo.from_annotated_attribute(Path, option(None, "The study's folder. By default ./workspace."))
_USE_SLURM = FieldInfo.from_annotated_attribute(bool, option(False, "Submit the work as job arrays, and follow it."))
_SLURM_FIELDS: dict[str, FieldInfo] = Slurm.__pydantic_fields__  # type: ignore[attr-defined]


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        arguments = sys.argv[1:]
        # The process is ours. Searching the libraries' objects for cycles takes a fifth of a short command.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A terminal that lacks a name's letters must not stop the work.
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(help=_ABOUT)(lambda: None)
    for name in [each for each in arguments[:1] if each in COMMANDS] or COMMANDS:  # Only what is needed is imported.
        app.command(name)(_function(resolve_name(COMMANDS[name])))
    try:
        app(arguments, prog_name="liftbench")
    except SystemExit as stop:
        if stop.code == _INTERRUPTED:
            print("Interrupted. Finished work is kept, and the same command resumes.", file=sys.stderr)
        raise
    except (UserError, OSError) as error:
        cause = re.sub(r"^\[Errno \d+\] ", "", str(error))
        complain(f"Error: {error}" if isinstance(error, UserError) else f"Error: {cause}. Finished work is kept.")
        sys.exit(2)


def _function(command: type[Command]) -> Callable[..., None]:
    """A function with a parameter for each option, which is what Typer reads."""

    def function(workspace: Path | None, **typed: Any) -> None:
        given = {name: value for name, value in typed.items() if value not in (None, [], ())}
        if "hardware" in command.fields():
            given["hardware"] = _hardware(given)
        command.of(given, Writing(lists_as_text=True)).carry_out(workspace)

    parameters = [*_parameters(command.fields() | {"workspace": _WORKSPACE})]
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function.__annotations__ = {each.name: each.annotation for each in parameters}
    function.__doc__ = command.__doc__
    return function


def _parameters(fields: Mapping[str, FieldInfo], panel: str | None = None) -> Iterator[inspect.Parameter]:
    for name, field in fields.items():
        if name == "hardware":
            yield from _parameters({"device": Hardware.model_fields["device"]})
            yield from _parameters({"slurm": _USE_SLURM} | _SLURM_FIELDS, "On a cluster")
            continue
        how = field.json_schema_extra.get("typed") if isinstance(field.json_schema_extra, dict) else None
        kind: Any = list[str] if how == "repeated" else _plain_type(field.annotation)
        spelling = f"{flag(name)}/--no-{flag(name)[2:]}" if kind is bool and field.default is not False else flag(name)
        is_shown = isinstance(field.default, str | int) and field.default is not False
        shown: dict[str, Any] = {"help": field.description, "show_default": is_shown and str(field.default).lower()}
        about = typer.Argument(**shown) if how == "bare" else typer.Option(spelling, rich_help_panel=panel, **shown)
        default = inspect.Parameter.empty if field.is_required() else None
        yield inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, about]
        )


def _plain_type(annotation: Any) -> type:
    if get_origin(annotation) in (Annotated, Union, UnionType):
        return _plain_type(get_args(annotation)[0])
    return annotation if annotation in (bool, int, float, Path) else str


def _hardware(given: dict[str, Any]) -> Hardware:
    """Take the options that say where networks run out of `given`."""
    cluster = {name: given.pop(name) for name in _SLURM_FIELDS if name in given}
    if "sbatch" in cluster:
        cluster["sbatch"] = dict(each.removeprefix("--").partition("=")[::2] for each in cluster["sbatch"])
    if not (use_slurm := given.pop("slurm", False)) and cluster:
        raise UserError(f"{flag(next(iter(cluster)))} is for a cluster. Give --slurm with it.")
    return Hardware.of({"device": given.pop("device", None), "slurm": Slurm(**cluster) if use_slurm else None})
