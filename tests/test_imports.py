import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "pipeline"
# A part may import only from those before it. Whatever is not listed is shared plumbing, and comes first.
LAYERS = [
    {"diffusion", "readers"},
    {"evaluation"},
    {"training"},
    {"runs", "comparison"},
    {"ui", "publish"},
    {"commands"},
    {"cli"},
    {"__main__"},
]


def layer(part):
    return next((i for i, parts in enumerate(LAYERS) if part in parts), -1)


def imports(path):
    """Those that run: not the ones made only for annotations."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    tree.body = [node for node in tree.body if not ast.unparse(node).startswith("if TYPE_CHECKING:")]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_point_one_way():
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for name in imports(path):
            assert name[0] != "gradio" or part == "ui", path
            if name[0] == "pipeline" and name[1] != part:
                assert layer(name[1]) < max(layer(part), 0), f"{path} imports {'.'.join(name)}"


@pytest.mark.parametrize("arguments", [["--help"], ["finetune", "--help"]])
def test_help_does_not_import_torch(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "pipeline", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "usage: legible" in result.stdout
    assert "torch" not in result.stderr
