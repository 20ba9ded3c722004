"""Progress bars. They go to standard error, and results to standard output."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from fatfish_env.errors import escaped

_STEPS_WITHOUT_TERMINAL = 10


@contextmanager
def progress_bar(title: str, show: bool = True) -> Iterator[Callable[[float, str], None]]:
    """Yield a function that takes the share done, 0 to 1, and a note. In a log it prints a line at each tenth."""
    title = escaped(title)
    console = Console(stderr=True, force_jupyter=False)
    is_live = show and console.is_terminal
    columns = (TextColumn("{task.description}", markup=False), BarColumn(20), TaskProgressColumn(), TimeElapsedColumn())
    note_column = TextColumn("{task.fields[note]}", markup=False)
    bar = Progress(*columns, note_column, console=console, redirect_stdout=False)
    task = bar.add_task(title, total=1, note="")
    printed = 0

    def update(done: float, note: str) -> None:
        nonlocal printed
        note = escaped(note)
        bar.update(task, completed=done, note=note)
        if show and not is_live and (step := int(done * _STEPS_WITHOUT_TERMINAL)) > printed:
            printed = step
            console.out(f"{title} {min(done, 1):4.0%} {note}", highlight=False)

    with bar if is_live else nullcontext():
        yield update
