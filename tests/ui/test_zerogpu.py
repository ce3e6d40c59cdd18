"""The real `spaces` package, which forks a daemon and pickles what it sends, against a stand-in for its scheduler.

Only CUDA's start is skipped, so the forked process trains on the CPU.
"""

import json
from importlib.resources import files
from importlib.util import find_spec
from urllib.parse import parse_qsl, urlsplit

import psutil
import pytest
from playwright.sync_api import expect

from benchmarks.harness import SECRET, serving
from pipeline.diffusion.checkpoint import WEIGHTS
from pipeline.runs.run import START, Run
from pipeline.settings.options import METHODS
from pipeline.ui.limits import GPU_QUOTA
from tests.support import stand_in, wait_until
from tests.ui.looking import (
    chosen,
    expect_gallery,
    expect_status,
    expect_visitor,
    field,
)

pytestmark = pytest.mark.skipif(not find_spec("spaces"), reason="spaces has no release for this Python")

APP = """
import os
import sys
from pathlib import Path
import torch

if cpu_build := torch.version.cuda is None:  # spaces assumes a CUDA build
    torch.version.cuda, torch._C._cuda_init, torch.cuda._is_in_bad_fork = "12.8", None, bool
import spaces.zero.torch
from pipeline.cli import main

if cpu_build:
    torch.version.cuda = None
spaces.zero.torch.init = spaces.zero.torch.move = lambda *args, **kwargs: None
spaces.zero.config.get_config()["duration_factor"] = 1.5  # it reads the card's name from the driver


def forbid_here(module, name, server=os.getpid()):
    real = getattr(module, name)

    def watched(*args, **kwargs):
        if os.getpid() == server:
            Path(os.environ["LEGIBLE_HOME"], "forbidden").write_text(name)
        return real(*args, **kwargs)

    setattr(module, name, watched)


forbid_here(torch.autograd, "_engine_run_backward")
forbid_here(torch.cuda, "_lazy_init")
main(["app", *sys.argv[1:]])
"""


class Scheduler:
    def __init__(self):
        self.quota, self.seen = 120, {}  # a day's seconds for a visitor who is not logged in

    def __call__(self, method, url, body):
        self.seen |= parse_qsl(urlsplit(url).query)
        if url.startswith("/schedule") and int(self.seen["durationSeconds"]) > self.quota:
            return 429, {"left": self.quota, "wait": 3600}
        return 200, {"idle": True, "nvidiaIndex": 0, "nvidiaUUID": "", "allowToken": "allowed"}


@pytest.fixture(scope="module")
def scheduler():
    return Scheduler()


@pytest.fixture(scope="module")
def space(tmp_path_factory, scheduler):
    home = tmp_path_factory.mktemp("zerogpu")
    (home / "app.py").write_text(APP)
    (home / "cgroup").write_text("0::/space")
    with stand_in(scheduler) as url:
        variables = {"SPACES_ZERO_GPU": "true", "SPACES_ZERO_DEVICE_API_URL": url, "SPACE_ID": "someone/legible"}
        variables |= {"ZEROGPU_PROC_SELF_CGROUP_PATH": str(home / "cgroup")}
        variables |= {"ZEROGPU_OFFLOAD_DIR": str(home / "tensors")}  # spaces empties it at the start
        with serving(home, script=home / "app.py", HF_HOME=str(home), **variables) as server:
            yield server
    assert not (forbidden := home / "forbidden").exists(), f"The server process called {forbidden.read_text()}"


@pytest.fixture
def start(space, visit):
    def start(seconds, status="running"):
        page = visit(space.url)
        expect_gallery(page, "before", "base")
        field(page, "Seconds").fill(str(seconds))
        page.locator("#start").click()
        expect_status(page, status)
        return page, Run(space.home / "visitors" / chosen(page, "After"))

    return start


def has_learned(run):
    return (run.folder / WEIGHTS).read_bytes() != (run.folder / START / WEIGHTS).read_bytes()


def test_a_run_trains_in_the_fork_and_sampling_goes_on(start, space, scheduler):
    page, run = start(1, "finished")
    expect(page.locator(".verdict")).to_contain_text("fresh samples")
    expect(page.locator("[data-part=you]")).to_contain_text("fine-tunes on ZeroGPU")
    assert psutil.Process(int(scheduler.seen["pid"])).ppid() == space.process.pid
    assert int(scheduler.seen["durationSeconds"]) == 24
    assert has_learned(run)
    expect_gallery(page, "after", run.folder, digits=5)


def test_the_server_process_stays_clear_of_autograd_and_cuda(space):
    """After either, no fork of it can train."""
    query = {"checkpoint": "base", "before": "base", "after": "base", "digits": 5, "steps": 1, "row": 0, "step": 0}
    for name in ("frame", "sheets", "tradeoff", "arithmetic", "cloud", "update"):
        space.call("GET", name, **query, label=5).raise_for_status()
    for method in METHODS:
        space.call("GET", "inspect", **query, method=method).raise_for_status()
    assert not (space.home / "forbidden").exists()


def test_the_charge_is_that_of_the_dearest_card():
    cards = json.loads(files("spaces.zero").joinpath("configs.json").read_text())
    assert GPU_QUOTA.charge == max(card["duration_factor"] for card in cards)


def test_a_length_that_zerogpu_would_refuse_is_neither_offered_nor_taken(space, visit):
    expect_visitor(page := visit(space.url), longest=60)
    page.goto(f"{space.url}/?seed=0#secret={SECRET}")
    expect(page.locator("[data-part=you]")).to_contain_text("You are the owner")
    expect(page.locator("#teach")).to_contain_text("up to 60 s")
    field(page, "Seconds").fill("61")
    page.locator("#start").click()
    expect(page.get_by_text("can last 60 s at most. ZeroGPU needs 1.5 ×")).to_be_visible()
    assert not (space.home / "runs").exists()
    assert SECRET not in space.printed


def test_a_kill_leaves_the_latest_weights_and_one_click_goes_on(start, scheduler):
    page, run = start(GPU_QUOTA.seconds)
    wait_until(lambda: has_learned(run))
    psutil.Process(int(scheduler.seen["pid"])).kill()
    expect_status(page, "interrupted")
    page.get_by_role("button", name="Resume").click()
    expect_status(page, "running")
    page.get_by_role("button", name="Stop").click()
    expect_status(page, "stopped")
    assert has_learned(run)


def test_a_closed_tab_interrupts(start):
    page, run = start(GPU_QUOTA.seconds)
    wait_until(run.group)
    page.close()
    wait_until(lambda: run.record().status == "interrupted")
    wait_until(lambda: has_learned(run))


def test_a_spent_quota_is_explained(start, scheduler, monkeypatch):
    monkeypatch.setattr(scheduler, "quota", 0)
    page, _ = start(1, "interrupted")
    expect(page.locator(".run [data-part=outcome] .problem")).to_contain_text("reached its GPU limit")
    page.get_by_role("button", name="Resume").click()
    expect_status(page, "finished")
