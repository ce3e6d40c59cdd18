"""Opening a checkpoint by its Hub id. The Hub is a stand-in on loopback."""

import hashlib
import json
import socket
from urllib.parse import urlsplit

import pytest
import torch
from huggingface_hub import constants

from pipeline import LegibleError, LegiblePipeline, SampleSettings
from pipeline.diffusion.checkpoint import INDEX, WEIGHTS
from tests.models import diffusers_pipeline
from tests.support import stand_in

NAME, COMMIT = "someone/model", "c" * 40


def allow_only(url, monkeypatch):
    """The client keeps the Hub's address in several places. If one is missed, the test fails and nothing is sent."""
    look_up = socket.getaddrinfo

    def checked(host, port, *args, **kwargs):
        if f"http://{host}:{port}" != url:
            pytest.fail(f"a request for {host}:{port}")
        return look_up(host, port, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", checked)


@pytest.fixture
def repository(tmp_path):
    return tmp_path / "repository"


@pytest.fixture(autouse=True)
def fetched(repository, tmp_path, monkeypatch, elsewhere):
    """The files that were asked for."""
    fetched = set()

    def answer(method, url, body):
        path = urlsplit(url).path
        files = {p.relative_to(repository).as_posix(): p.read_bytes() for p in repository.rglob("*") if p.is_file()}
        ids = {name: hashlib.sha1(data).hexdigest() for name, data in files.items()}
        if path.startswith(f"/api/models/{NAME}/tree/"):
            return 200, [{"type": "file", "path": name, "size": len(files[name]), "oid": ids[name]} for name in files]
        if path.startswith(f"/api/models/{NAME}"):
            return 200, {"id": NAME, "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}
        if (name := path.removeprefix(f"/{NAME}/resolve/{COMMIT}/")) in files:
            fetched.add(name)
            return 200, files[name], {"etag": ids[name], "x-repo-commit": COMMIT}
        return 404, {}, {"x-error-code": "RepoNotFound"}

    with stand_in(answer) as url:
        allow_only(url, monkeypatch)
        for name, value in {
            "HUGGINGFACE_CO_URL_TEMPLATE": constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url),
            "ENDPOINT": url,
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_ETAG_TIMEOUT": constants.DEFAULT_ETAG_TIMEOUT,  # a mirror's users set one too long for a socket
            "HF_HUB_OFFLINE": False,
        }.items():
            monkeypatch.setattr(constants, name, value)
        yield fetched


@pytest.mark.parametrize("kind", ["ours", "diffusers", "flat"])
def test_a_model_comes_whole_and_nothing_else_does(pipe, repository, fetched, kind):
    (pipe if kind == "ours" else diffusers_pipeline()).save_pretrained(repository)
    for path in list(repository.glob("*/*")) if kind == "flat" else ():
        path.rename(repository / path.name)
    needed = {path.relative_to(repository).as_posix() for path in repository.rglob("*.*")}
    for name in ("diffusion_pytorch_model.bin", "modeling_ddpm.py"):
        (repository / name).write_text(name)
    here, there = (LegiblePipeline.from_pretrained(name) for name in (repository, NAME))
    assert fetched == needed
    assert there.classifiers.checksum == here.classifiers.checksum
    assert torch.equal(*(model.sample(SampleSettings(count=1, steps=2)) for model in (here, there)))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"text_encoder": ["transformers", "CLIPTextModel"], "vae": ["diffusers", "AutoencoderKL"]}, "no text encoder"),
        ({"unet": ["diffusers", "UNet1DModel"]}, "does not load"),
    ],
)
def test_another_kind_of_pipeline_is_refused_before_its_weights_are_fetched(repository, fetched, change, cause):
    diffusers_pipeline().save_pretrained(repository)
    (repository / INDEX).write_text(json.dumps(json.loads((repository / INDEX).read_text()) | change))
    with pytest.raises(LegibleError, match=f"^{NAME} [^\n]*{cause}[^\n]*$"):
        LegiblePipeline.from_pretrained(NAME)
    assert fetched == {INDEX}


def test_pickled_weights_are_not_fetched_and_the_refusal_says_why(repository, fetched):
    diffusers_pipeline().save_pretrained(repository, safe_serialization=False)
    with pytest.raises(LegibleError, match=f"has no {WEIGHTS}.*never opens pickled weights"):
        LegiblePipeline.from_pretrained(NAME)
    assert not any(name.endswith(".bin") for name in fetched)


def test_a_name_that_the_hub_does_not_know_is_one_line():
    with pytest.raises(LegibleError, match=r"^'nobody/nothing' is not a folder, and the Hub did not supply it"):
        LegiblePipeline.from_pretrained("nobody/nothing")
