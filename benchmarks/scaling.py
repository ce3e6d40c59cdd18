"""Small and large work through each interface, and how near the arithmetic comes to the machine's best."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.harness import serving
from benchmarks.timing import Rows, median_seconds, ms, wait_for_quiet
from pipeline import FinetuneConfig, LegiblePipeline, SampleSettings, finetune
from pipeline.runs.run import Run


def flops_of(work: Callable[[], object]) -> float:
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()


def legible(line: str, out: Path) -> tuple[float, float]:
    """A command's seconds, and its peak memory in MB."""
    started, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "pipeline", *line.split(), "--out", str(out)]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"legible {line} failed")
    return time.perf_counter() - started, peak / 1e6


def sampling(pipe: LegiblePipeline, peak: float) -> Rows:
    def seconds(repeats: int, **settings: object) -> float:
        return median_seconds(lambda i: pipe.sample(SampleSettings(seed=i, **settings)), repeats)

    yield "Python, 1 sample", ms(seconds(9, digits=7, count=1)), ""
    yield "Python, 40 samples of one digit; of ten", f"{ms(seconds(9, digits=7, count=40))}; {ms(seconds(9))}", ""
    by_steps = [seconds(3, steps=steps) for steps in (1, 10, 100)]
    yield "Python, 40 samples in 1; 10; 100 steps", "; ".join(map(ms, by_steps)), ""
    small, large = seconds(3, count=200), seconds(1, count=2000)
    yield "Python, 2,000; 20,000 samples", f"{small:.1f} s; {large:.1f} s", f"{large / small:.1f}× the time"
    rate = 500 * flops_of(lambda: pipe.sample(SampleSettings())) / large
    yield "Arithmetic in those 20,000", f"{rate / 1e9:.0f} GFLOP/s", f"{rate / peak:.0%} of the matrix product's"


def training(peak: float) -> Rows:
    def iteration(**settings: object) -> tuple[float, float]:
        loop = finetune(LegiblePipeline.from_pretrained("base"), FinetuneConfig(**settings))
        return median_seconds(lambda _: next(loop), 3), flops_of(lambda: next(loop))

    (one, flops), (ten, _) = iteration(digits=7), iteration()
    yield "A GRPO iteration, one digit; ten", f"{ms(one)}; {ms(ten)}", f"{flops / one / peak:.0%} of that rate"
    sizes = [iteration(digits=7, groups=2, group_size=size)[0] / (2 * size) for size in (4, 32, 256)]
    yield "A rollout, in two groups of 4; 32; 256", "; ".join(map(ms, sizes)), ""


def command_line(home: Path) -> Rows:
    times, peaks = zip(
        *(legible(f"sample --digits 7 --count {n}", home / f"{n}.npz") for n in (1, 2000, 20_000)), strict=True
    )
    growth = f"{peaks[2] - peaks[1]:+.0f} MB from the second to the third, whose output is 16 MB"
    yield "`legible sample`, 1; 2,000; 20,000 samples", "; ".join(f"{t:.1f} s" for t in times), growth
    few, many = (legible(f"finetune --digits 7 --iterations {n}", home / str(n))[1] for n in (20, 200))
    short, long = (Run(home / str(n)).latest()["seconds"] for n in (20, 200))
    growth = f"{long / short:.1f}× the time, {many - few:+.0f} MB"
    yield "`legible finetune`, 20; 200 iterations", f"{short:.1f} s; {long:.1f} s", growth


def http(home: Path) -> Rows:
    with serving(home) as app:
        wait_for_quiet()

        def seconds(count: int) -> float:
            return median_seconds(lambda i: app.sample(digits="7", count=count, seed=count + i), 3)

        yield "`/sample` with labels, 1; 40; 1,000 samples", "; ".join(ms(seconds(n)) for n in (1, 40, 1000)), ""


def measure(home: Path) -> Rows:
    matrix = torch.randn(2048, 2048)
    peak = 2 * 2048**3 / median_seconds(lambda _: matrix @ matrix)
    yield "A large fp32 matrix product", f"{peak / 1e9:.0f} GFLOP/s", ""
    yield from sampling(LegiblePipeline.from_pretrained("base"), peak)
    yield from training(peak)
    yield from command_line(home)
    yield from http(home)
