import re

import pytest

from pipeline import FinetuneConfig
from tests.manual import EXAMPLES, PAGES


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_runs(code, tmp_path, monkeypatch, capsys, few_samples):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(FinetuneConfig, "share_done", lambda config, iterations, seconds: iterations / 2)
    exec(code, {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
