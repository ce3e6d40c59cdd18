import base64
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
from huggingface_hub import RepoCard

from benchmarks.harness import ROOT, serving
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

    def legible(line):
        env = {**os.environ, "PYTHONPATH": str(site)}
        subprocess.run([sys.executable, "-m", "pipeline", *line.split()], cwd=tmp_path, env=env, check=True)

    legible(f"finetune --checkpoint tuned --iterations 1 {QUICK_FLAGS}")
    assert len(list((home / "runs").glob("*/verdict.json"))) == 1
    legible("deploy someone/legible --dry-run space")
    assert files_in(space) == {place.as_posix() for place in space_files()}
    assert not [name for name in files_in(space) if (space / name).read_bytes() == b"secret"]

    shutil.rmtree(site)
    with serving(home, script=space / "app.py", SPACE_ID="someone/legible") as app:
        run = app.call("POST", "start", checkpoint="base", recipe="nft", seconds=1, **QUICK).json()
        wait_until(lambda: "fresh samples" in app.call("GET", "watch", run=run).json()["html"]["status"])
        assert app.worker().cwd() == str(space)


class Hub:
    """As much of the Hub's API as an upload uses."""

    def __init__(self):
        self.repos, self.files, self.hardware = {}, {}, []

    def __call__(self, method, path, body):
        path = path.partition("?")[0]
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

    def legible(self, line):
        env = {**os.environ, "HF_ENDPOINT": self.url, "HF_TOKEN": "hf_made_up", "HF_HUB_OFFLINE": "0", "NO_PROXY": "*"}
        env |= {"HF_HUB_DISABLE_XET": "1", "HF_HOME": os.environ["LEGIBLE_HOME"]}
        return subprocess.run(
            [sys.executable, "-m", "pipeline", *line.split()], env=env, capture_output=True, text=True
        )


@pytest.fixture
def hub():
    hub = Hub()
    with stand_in(hub) as hub.url:
        yield hub


def test_deploy_creates_and_then_updates(hub):
    result = hub.legible("deploy someone/legible")
    assert result.returncode == 0, result.stderr
    assert (hub.repos["legible"]["sdk"], hub.repos["legible"]["hardware"], hub.hardware) == ("gradio", "zero-a10g", [])
    expected = {place.as_posix(): source.read_bytes() for place, source in space_files().items()}
    assert hub.files == expected

    hub.files |= {"pipeline/outdated.py": b"", "owners-notes.txt": b""}
    assert hub.legible("deploy someone/legible --hardware cpu-basic").returncode == 0
    assert (set(hub.files), hub.hardware) == ({*expected, "owners-notes.txt"}, ["cpu-basic"])
    assert re.fullmatch("legible: The Hub did not take .*rights.*\n", hub.legible("deploy stranger/legible").stderr)


def test_export_pushes_but_never_publicly_when_asked_for_private(hub):
    assert "is public" in hub.legible("export base --push someone/digits --private").stderr
    assert hub.files == {}
    assert hub.legible("export base --push someone/digits").returncode == 0
    assert b'from_pretrained("someone/digits", trust_remote_code=True)' in hub.files["README.md"]
