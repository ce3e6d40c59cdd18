"""Thirty visitors for five minutes, during a run. Each makes the requests that the page's scripts make."""

import asyncio
import random
import statistics
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from benchmarks.harness import Server, serving
from benchmarks.timing import Rows, ms, wait_for_quiet
from pipeline.ui.web import TOKEN_HEADER

VISITORS, ARRIVAL_SECONDS, SECONDS, PAUSE = 30, 30, 300, 20
STOPS = [i / 2 for i in range(21)]


@dataclass
class Log:
    waits: list[float] = field(default_factory=list)
    replies: list[tuple[dict[str, Any], Any]] = field(default_factory=list)
    errors: int = 0


async def visit(url: str, number: int, log: Log) -> None:
    """Each new value comes with a new seed, so that it is never cached and the fill never ends."""
    chance, ends = random.Random(number), time.monotonic() + ARRIVAL_SECONDS + SECONDS
    headers = {TOKEN_HEADER: f"visitor-{number:04}"}
    async with httpx.AsyncClient(base_url=url, headers=headers, timeout=120, trust_env=False) as client:

        async def get(path: str, query: dict[str, Any] | None = None) -> httpx.Response:
            reply = await client.get(path, params=query)
            log.errors += not reply.is_success
            return reply

        async def frames(seed: int, guidance: float, fill: bool = False) -> None:
            queries = [{"checkpoint": name, "seed": seed, "guidance": guidance} for name in ("base", "tuned")]
            replies = await asyncio.gather(*(get("/legible/frame", {**query, "fill": fill}) for query in queries))
            log.replies += [(query, reply.json()) for query, reply in zip(queries, replies, strict=True) if not fill]

        async def lines(seed: int, guidance: float) -> None:
            query = {"text": "314159", "seed": seed, "guidance": guidance}
            await asyncio.gather(*(get("/legible/line", {**query, "checkpoint": name}) for name in ("base", "tuned")))

        async def fill_stops(seed: int) -> None:
            for stop in STOPS:
                await frames(seed, stop, fill=True)

        async def poll() -> None:
            while await get("/legible/checkpoints"):
                await asyncio.sleep(4)

        await asyncio.sleep(chance.uniform(0, ARRIVAL_SECONDS))
        await get("/")
        polling = asyncio.create_task(poll())
        while (asked := time.monotonic()) < ends:
            seed, guidance = chance.randrange(2**32), chance.choice(STOPS)
            await get("/legible/check_view", {"checkpoint": "base", "seed": seed, "drawn": 1})
            writing = asyncio.create_task(lines(seed, guidance))
            await frames(seed, guidance)
            log.waits.append(time.monotonic() - asked)
            filling = asyncio.create_task(fill_stops(seed))
            await asyncio.sleep(PAUSE * chance.uniform(0.75, 1.25))
            filling.cancel()
            await writing
        polling.cancel()


async def lesson(app: Server, log: Log) -> list[tuple[float, int]]:
    """Returns the server's memory in MB and its temporary files as time goes on."""
    everyone, usage = asyncio.gather(*(visit(app.url, number, log) for number in range(VISITORS))), []
    while not everyone.done():
        # Refused while the last one is going, so that there is always a run.
        app.call("POST", "start", "the-teacher", checkpoint="base", digits=5, seconds=120)
        await asyncio.wait([everyone], timeout=2)
        usage.append((app.process.memory_info().rss / 1e6, len(list((app.home / "tmp").rglob("*")))))
    await everyone
    return usage


def measure(home: Path) -> Rows:
    log = Log()
    with serving(home / "class", SPACE_ID="a/classroom") as app:
        wait_for_quiet()
        usage = asyncio.run(lesson(app, log))
    with serving(home / "alone") as app:
        same = sum(app.call("GET", "frame", **query).json() == reply for query, reply in log.replies)
    typical = f"median {ms(statistics.median(log.waits))}, {len(log.waits)} values"
    yield "Class of thirty: a new value, 95th percentile", ms(float(np.percentile(log.waits, 95))), typical
    yield "Class of thirty: errors", str(log.errors), ""
    yield "Class of thirty: replies equal to a lone visitor's", f"{same} of {len(log.replies)}", ""
    fifths = [usage[len(usage) * i // 5 - 1] for i in range(1, 6)]
    yield "Class of thirty: server memory, at each fifth", ", ".join(f"{mb:.0f}" for mb, _ in fifths) + " MB", ""
    yield "Class of thirty: temporary files, at each fifth", ", ".join(str(files) for _, files in fifths), ""
