import os
from pathlib import Path

import pytest
from hypothesis import settings

from pipeline import DigitPipeline, SampleSettings
from pipeline.system.processes import tune_process
from tests.support import with_few_samples

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
os.environ["HF_HUB_OFFLINE"] = "1"
tune_process()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests run in one process, and so do all the files that use the app, which then starts only once."""
    sharing = {item.path for item in items if "app" in item.fixturenames}
    for item in items:
        item.add_marker(pytest.mark.xdist_group("app" if item.path in sharing else item.module.__name__))


@pytest.fixture(autouse=True, scope="session")
def short_verdicts_in_other_processes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).with_name("startup")), prepend=os.pathsep)
        yield


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("LEGIBLE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def pipe():
    return DigitPipeline.from_pretrained("base")


@pytest.fixture(scope="session")
def digits():
    """Thirty of each from the base model, which stand in for MNIST."""
    return DigitPipeline.from_pretrained("base").sample(SampleSettings(count=30, seed=11))


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def without_tesseract(monkeypatch):
    monkeypatch.setenv("PATH", "")


@pytest.fixture
def few_samples():
    with with_few_samples():
        yield
