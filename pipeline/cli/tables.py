"""Tables for the terminal."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Column, Table


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*(Column(title, overflow="fold") for title in header), box=None)
    for row in rows:
        table.add_row(*row)
    Console(markup=False, highlight=False, emoji=False).print(table)
