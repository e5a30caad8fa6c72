"""What the user sees in the terminal. Markup is off, so that names from files stay text."""

import threading
import time
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table

from posecore.errors import count

FIRST_LOG_SECONDS = 30.0
_LONGEST_LOG_SECONDS = 600.0
_out = Console(markup=False, emoji=False, highlight=False)
_errors = Console(markup=False, emoji=False, highlight=False, stderr=True)


def say(text: str) -> None:
    _out.print(text, soft_wrap=True)


def complain(text: str, is_fault: bool = True) -> None:
    # Only the console that draws a progress bar can print above it.
    console = _out if _out.is_terminal and _errors.is_terminal else _errors
    console.print(text, style="red" if is_fault else None, soft_wrap=True)


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]], numbers_from: int | None = None) -> None:
    """Print a table whose columns from `numbers_from` on are aligned to the right."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for index, title in enumerate(header):
        is_number = numbers_from is not None and index >= numbers_from
        table.add_column(title, justify="right" if is_number else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    # A log file has no edge to wrap at.
    console = _out if _out.is_terminal else Console(markup=False, emoji=False, highlight=False, width=400)
    console.print(table)


class _Progress(Progress):
    """A bar on a terminal. A log file gets a line now and then, ever more rarely, so that days of work stay short."""

    def start(self) -> None:
        super().start()
        self._stopped = threading.Event()
        if self.disable:
            threading.Thread(target=self._log, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        super().stop()

    def _log(self) -> None:
        pause = FIRST_LOG_SECONDS
        while not self._stopped.wait(pause):
            pause = min(1.25 * pause, _LONGEST_LOG_SECONDS)
            for task in (task for task in self.tasks if not task.finished):
                left = f", about {duration(task.time_remaining)} left" if task.time_remaining else ""
                say(f"[{time.strftime('%H:%M:%S')}] {int(task.percentage)}%{left}: {task.description}")


def progress_bar() -> Progress:
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    drawn = _out.is_terminal  # With `auto_refresh`, `track` counts only while a bar is drawn.
    return _Progress(
        *columns, console=_out, transient=True, disable=not drawn, auto_refresh=drawn, speed_estimate_period=300
    )


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return count(max(1, round(seconds)), "second")
