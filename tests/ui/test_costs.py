from types import SimpleNamespace

import pytest
from fastapi import FastAPI
from starlette.testclient import TestClient

from pipeline import FinetuneConfig
from pipeline.data.spec import ImageSpec
from pipeline.errors import InputError
from pipeline.evaluation.verdict import verdict_settings
from pipeline.settings.model import ModelInfo
from pipeline.ui.costs import check_request, sample_count, within_request
from pipeline.ui.forms import view_from
from pipeline.ui.kinds import kind_of
from pipeline.ui.visitors import Visitor, check_work
from pipeline.ui.web import TOKEN_HEADER, PageRoute


def model(side, classes, foreign):
    names = tuple(f"class {i}" for i in range(classes))
    return ModelInfo(ImageSpec(side, side, 3, names, null_label=classes or None), not foreign, foreign)


@pytest.mark.parametrize("info", [model(64, 100, False), model(256, 0, True), model(64, 1000, True)])
def test_any_model_opens_on_a_gallery_that_the_server_will_draw(info):
    kind = kind_of(info)
    check_request(info, view := view_from(kind.view, info))
    assert sample_count(view) == 20
    assert kind.fill_stops == (not info.foreign)


def test_a_comparison_of_many_classes_shrinks_to_one_request():
    info = model(32, 26, False)
    assert sample_count(within_request(info, verdict_settings(info.images.labels, info))) == 26 * 38


def test_a_visitor_cannot_start_a_run_whose_verdict_would_take_an_hour():
    info = model(32, 1000, True)
    with pytest.raises(InputError, match="only the app's owner"):
        check_work(info, FinetuneConfig(classes=0, jpeg=1).fitted(info))


def test_running_out_of_memory_is_one_line_and_a_bug_is_not():
    def failing(cause: str):
        raise RuntimeError(cause)

    host = SimpleNamespace(visitor=lambda token: Visitor(None, token, is_owner=False))
    client = TestClient(FastAPI(routes=[PageRoute(failing, "GET", host, None)]), headers={TOKEN_HEADER: "someone"})
    assert "not enough memory" in client.get("/legible/failing?cause=CUDA out of memory").json()["error"]
    with pytest.raises(RuntimeError, match="a bug"):
        client.get("/legible/failing?cause=a bug")
