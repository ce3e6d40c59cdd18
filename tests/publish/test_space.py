import base64
import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from huggingface_hub import RepoCard, constants, hf_api

from benchmarks.harness import ROOT, serving
from pipeline.cli import main
from pipeline.publish.space import space_files
from tests.support import QUICK, QUICK_FLAGS, stand_in, wait_until


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def test_the_front_matter_agrees_with_the_requirements():
    card, pins = RepoCard.load(ROOT / "README.md").data.to_dict(), (ROOT / "requirements.txt").read_text().split()
    assert (card["sdk"], card["app_file"]) == ("gradio", "app.py")
    assert f"gradio=={card['sdk_version']}" in pins
    assert "torch==2.13.0" in pins
    assert len(card["short_description"]) <= 60
    assert not [pin for pin in pins if pin.startswith("-")]


def test_from_the_wheel_to_a_space_that_fine_tunes(tmp_path, home):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, ROOT], check=True)
    site, space = tmp_path / "site", tmp_path / "space"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    for stray in ("pipeline/notes.py", "pipeline/.env", "pipeline/bundle/checkpoints/base/token"):
        (site / stray).write_text("secret")

    commands = [f"finetune --checkpoint tuned --iterations 1 {QUICK_FLAGS}", "deploy someone/legible --dry-run space"]
    script = "import sys, pipeline.cli\nfor line in sys.argv[1:]: pipeline.cli.main(line.split())"
    env = {**os.environ, "PYTHONPATH": f"{site}{os.pathsep}{os.environ['PYTHONPATH']}"}
    subprocess.run([sys.executable, "-c", script, *commands], cwd=tmp_path, env=env, check=True)
    assert len(list((home / "runs").glob("*/verdict.json"))) == 1
    assert files_in(space) == {place.as_posix() for place in space_files()}
    assert not [name for name in files_in(space) if (space / name).read_bytes() == b"secret"]

    shutil.rmtree(site)
    with serving(home, script=space / "app.py", SPACE_ID="someone/legible") as app:
        run = app.call("POST", "start", "a-visitor", checkpoint="base", recipe="nft", seconds=1, **QUICK).json()
        wait_until((home / "visitors" / run / "verdict.json").exists)
        assert "fresh samples" in app.call("GET", "watch", "a-visitor", run=run).json()["html"]["outcome"]
        assert app.call("GET", "update", "a-visitor", checkpoint="base", label=5).json()["ratios"]
        assert app.worker().cwd() == str(space)


class Hub:
    """As much of the Hub's API as an upload uses."""

    def __init__(self):
        self.repos, self.files, self.hardware, self.refusals = {}, {}, [], {}

    def __call__(self, method, path, body):
        path = path.partition("?")[0]
        if refusal := self.refusals.get(path.rpartition("/")[2]):
            return refusal
        if "/refused" in path:
            return 404, {"error": "Repository not found"}
        if "stranger" in path:
            return 403, {"error": "You don't have the rights"}
        if path == "/api/repos/create":
            asked = json.loads(body)
            status = 409 if self.repos.setdefault(asked["name"], asked) is not asked else 200
            return status, {"url": f"{self.url}/{'spaces/' * (asked.get('type') == 'space')}someone/{asked['name']}"}
        if "/tree/" in path:
            return 200, [{"type": "file", "path": name, "size": 1, "oid": "0"} for name in self.files]
        if "/preupload/" in path:
            modes = {"uploadMode": "regular", "shouldIgnore": False}
            return 200, {"files": [{"path": file["path"], **modes} for file in json.loads(body)["files"]]}
        if "/commit/" in path:
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    self.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
                elif line["key"] == "deletedFile":
                    del self.files[line["value"]["path"]]
            return 200, {"commitUrl": f"{self.url}/someone/legible/commit/{'0' * 40}", "commitOid": "0" * 40}
        if path.endswith("/hardware"):
            self.hardware.append(json.loads(body)["flavor"])
            return 200, {"stage": "BUILDING", "hardware": {}}
        return 200, {"id": "someone/legible", "private": False}


@pytest.fixture
def hub(monkeypatch):
    hub = Hub()
    with stand_in(hub) as hub.url:
        monkeypatch.setenv("HF_TOKEN", "hf_made_up")
        for name, value in {"ENDPOINT": hub.url, "HF_HUB_OFFLINE": False, "HF_HUB_DISABLE_XET": True}.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setattr(hf_api.api, "endpoint", hub.url)
        yield hub


def legible(line):
    main(line.split())


def refusal_of(line):
    with pytest.raises(SystemExit, match=r"^legible: .*$") as refusal:
        legible(line)
    return str(refusal.value)


def test_deploy_creates_and_then_updates(hub):
    legible("deploy someone/legible")
    assert (hub.repos["legible"]["sdk"], hub.repos["legible"]["hardware"], hub.hardware) == ("gradio", "zero-a10g", [])
    expected = {place.as_posix(): source.read_bytes() for place, source in space_files().items()}
    assert hub.files == expected

    hub.files |= {"pipeline/outdated.py": b"", "owners-notes.txt": b""}
    legible("deploy someone/legible --hardware cpu-basic")
    assert (set(hub.files), hub.hardware) == ({*expected, "owners-notes.txt"}, ["cpu-basic"])
    said = refusal_of("deploy stranger/legible")
    assert said.endswith("You don't have the rights. `hf auth login` stores a token that can write")


@pytest.mark.parametrize(
    ("arguments", "step", "status", "advice"),
    [
        ("someone/refused --hardware cpu-basic", "create", 402, {"paid plan"}),
        ("someone/legible --hardware cpu-basic", "hardware", 402, {"paid plan"}),
        ("someone/refused", "create", 402, {"over 30 days old, and allows two Spaces"}),
        ("someone/refused", "create", 403, {"over 30 days old, and allows two Spaces", "hf auth login"}),
        ("someone/refused", "create", 401, {"hf auth login"}),
        ("someone/refused", "create", 500, set()),
    ],
)
def test_a_refusal_gives_the_hubs_reason_and_only_advice_that_fits(hub, arguments, step, status, advice):
    hub.refusals[step] = status, {"error": "The Hub's own words."}
    said = refusal_of(f"deploy {arguments}")
    assert ": The Hub's own words" in said
    assert {a for a in ("paid plan", "over 30 days old, and allows two Spaces", "hf auth login") if a in said} == advice


@pytest.mark.usefixtures("few_samples")
def test_export_pushes_but_never_publicly_when_asked_for_private(hub):
    assert "is public" in refusal_of("export base --push someone/digits --private")
    assert hub.files == {}
    legible("export base --push someone/digits")
    assert b'from_pretrained("someone/digits", trust_remote_code=True)' in hub.files["README.md"]
