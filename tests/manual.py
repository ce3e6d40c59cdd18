"""The manual's pages and its examples."""

import re

import pytest

from benchmarks.harness import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
# The released manual's examples are kept word for word. One that today's manual shares runs once.
NAMES = {
    path.read_text(encoding="utf-8"): f"released-{path.stem}" for path in ROOT.glob("tests/released/examples/*.py")
}
for page in PAGES:
    for number, code in enumerate(re.findall("```python\n(.*?)```", page.read_text(encoding="utf-8"), re.S)):
        NAMES.setdefault(code, f"{page.stem}-{number}")
EXAMPLES = [pytest.param(code, id=name) for code, name in sorted(NAMES.items()) if "gradio_client" not in code]
HTTP_EXAMPLES = [pytest.param(code, id=name) for code, name in sorted(NAMES.items()) if "gradio_client" in code]
