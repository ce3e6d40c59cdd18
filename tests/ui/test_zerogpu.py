"""The real `spaces` package, which forks a daemon and pickles what it sends, against a stand-in for its scheduler.

Only CUDA's start is skipped, so the forked process trains on the CPU.
"""

from urllib.parse import parse_qsl, urlsplit

import psutil
import pytest
from playwright.sync_api import expect

from benchmarks.harness import serving
from pipeline.diffusion.checkpoint import WEIGHTS
from pipeline.runs.run import START, Run
from tests.support import stand_in, wait_until
from tests.ui.looking import expect_gallery, expect_status

APP = """
import sys
import torch

if cpu_build := torch.version.cuda is None:  # spaces assumes a CUDA build
    torch.version.cuda, torch._C._cuda_init, torch.cuda._is_in_bad_fork = "12.8", None, bool
import spaces.zero.torch
from pipeline.cli import main

if cpu_build:
    torch.version.cuda = None
spaces.zero.torch.init = spaces.zero.torch.move = lambda *args, **kwargs: None
main(["app", *sys.argv[1:]])
"""


class Scheduler:
    def __init__(self):
        self.quota, self.seen = True, {}

    def __call__(self, method, url, body):
        self.seen |= parse_qsl(urlsplit(url).query)
        if not self.quota and url.startswith("/schedule"):
            return 429, {"left": 0, "wait": 3600}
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
        variables |= {"ZEROGPU_OFFLOAD_DIR": str(home), "ZEROGPU_PROC_SELF_CGROUP_PATH": str(home / "cgroup")}
        with serving(home, script=home / "app.py", HF_HOME=str(home), **variables) as server:
            yield server


@pytest.fixture
def start(space, visit):
    def start(seconds, status="running"):
        page = visit(space.url)
        expect_gallery(page, "before", "base")
        page.get_by_label("Seconds", exact=True).fill(str(seconds))
        page.locator("#start").click()
        expect_status(page, status)
        return page, Run(space.home / "visitors" / page.get_by_label("After checkpoint").input_value())

    return start


def has_learned(run):
    return (run.folder / WEIGHTS).read_bytes() != (run.folder / START / WEIGHTS).read_bytes()


def test_a_run_trains_in_the_fork_and_sampling_goes_on(start, space, scheduler):
    page, run = start(2, "finished")
    expect(page.locator(".verdict")).to_contain_text("fresh samples")
    expect(page.get_by_text("fine-tunes on ZeroGPU")).to_be_visible()
    assert psutil.Process(int(scheduler.seen["pid"])).ppid() == space.process.pid
    assert 17 <= int(scheduler.seen["durationSeconds"]) < 30
    assert has_learned(run)
    expect_gallery(page, "after", run.folder, digits=5)


def test_a_kill_leaves_the_latest_weights_and_one_click_goes_on(start, scheduler):
    page, run = start(120)
    wait_until(lambda: has_learned(run))
    psutil.Process(int(scheduler.seen["pid"])).kill()
    expect_status(page, "interrupted")
    page.get_by_role("button", name="Resume").click()
    expect_status(page, "running")
    page.get_by_role("button", name="Stop").click()
    expect_status(page, "stopped")
    assert has_learned(run)


def test_a_closed_tab_interrupts(start):
    page, run = start(120)
    wait_until(run.group)
    page.close()
    wait_until(lambda: run.record().status == "interrupted")
    wait_until(lambda: has_learned(run))


def test_a_spent_quota_is_explained(start, scheduler, monkeypatch):
    monkeypatch.setattr(scheduler, "quota", False)
    page, _ = start(1, "interrupted")
    expect(page.locator(".live .problem")).to_contain_text("reached its GPU limit")
    page.get_by_role("button", name="Resume").click()
    expect_status(page, "finished")
