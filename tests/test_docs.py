import re

import pytest

from benchmarks.harness import ROOT, serving
from pipeline import FinetuneConfig

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
# The released manual's examples are kept word for word. One that today's manual shares runs once.
NAMES = {
    path.read_text(encoding="utf-8"): f"released-{path.stem}" for path in ROOT.glob("tests/released/examples/*.py")
}
for page in PAGES:
    for number, code in enumerate(re.findall("```python\n(.*?)```", page.read_text(encoding="utf-8"), re.S)):
        NAMES.setdefault(code, f"{page.stem}-{number}")
EXAMPLES = [pytest.param(code, id=name) for code, name in sorted(NAMES.items())]


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_runs(code, tmp_path, home, monkeypatch, capsys, few_samples):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(FinetuneConfig, "share_done", lambda config, iterations, seconds: iterations / 2)
    if "gradio_client" in code:
        with serving(home, SPACE_ID="someone/legible") as app:
            exec(code.replace("http://127.0.0.1:7860", app.url), {})
    else:
        exec(code, {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
