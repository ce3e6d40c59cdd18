"""Which of the package's own files a module needs."""

import ast
from collections.abc import Iterator
from pathlib import Path

from pipeline.system.locations import PACKAGE


def is_own_import(node: ast.AST) -> bool:
    return isinstance(node, ast.ImportFrom) and str(node.module).partition(".")[0] == PACKAGE.name


def imported_files(path: Path) -> Iterator[Path]:
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom) and is_own_import(node):
            module = PACKAGE.parent.joinpath(*str(node.module).split("."))
            candidates = (module.with_suffix(".py"), *(module / f"{alias.name}.py" for alias in node.names))
            yield from filter(Path.is_file, candidates)


def needed_by(*roots: Path) -> list[Path]:
    """The roots and all that they import, each after its own imports."""
    ordered: dict[Path, None] = {}
    seen: set[Path] = set()

    def visit(path: Path) -> None:
        if path not in seen:
            seen.add(path)
            for imported in imported_files(path):
                visit(imported)
            ordered[path] = None

    for root in roots:
        visit(root)
    return list(ordered)
