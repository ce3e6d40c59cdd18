"""Samples and scores from any checkpoint, through the job queue."""

import asyncio
import threading
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cachetools import LRUCache, cached

from pipeline.diffusion.checkpoint import WEIGHTS
from pipeline.diffusion.pipeline import LegiblePipeline
from pipeline.errors import InputError
from pipeline.evaluation.frames import Frame
from pipeline.evaluation.report import Report, sample_and_read, score_frame
from pipeline.settings.sampling import SampleSettings
from pipeline.system.processes import core_count
from pipeline.ui.jobs import Jobs, Priority

MAX_SAMPLES, MAX_STEPS = 1000, 50
# A job is short, so an urgent one never waits long. Its size does not depend on the load, so neither does rounding.
JOB_SIZE, LARGEST_GALLERY = 20, 27


@dataclass(frozen=True)
class Model:
    """A checkpoint as it is now. A run's weights change while it trains."""

    label: str
    folder: Path
    version: str
    device: str

    @classmethod
    def at(cls, label: str, folder: Path, device: str) -> "Model":
        return cls(label, folder, str((folder / WEIGHTS).stat().st_mtime_ns), device)

    @cached(LRUCache(32), condition=threading.Condition())
    def pipe(self) -> LegiblePipeline:
        return LegiblePipeline.from_pretrained(self.folder).to(self.device)


class Models:
    def __init__(self) -> None:
        self.jobs = Jobs(min(core_count(), 8))

    async def frame(self, model: Model, settings: SampleSettings, priority: Priority) -> Frame:
        rows = range(len(settings.digits) * settings.count)
        if len(rows) > MAX_SAMPLES or settings.steps > MAX_STEPS:
            raise InputError(f"The server makes at most {MAX_SAMPLES} samples of {MAX_STEPS} steps for one request")

        def work(part: range) -> Frame:
            return sample_and_read(model.pipe(), settings, part)

        parts = [rows] if len(rows) <= LARGEST_GALLERY else [rows[i : i + JOB_SIZE] for i in rows[::JOB_SIZE]]
        jobs = (self.jobs.result((model, settings, part), partial(work, part), priority) for part in parts)
        return Frame.join(await asyncio.gather(*jobs))

    async def report(self, model: Model, settings: SampleSettings) -> Report:
        key = model, settings, "report"
        if key in self.jobs.done:
            return self.jobs.done[key]
        frame = await self.frame(model, settings, Priority.SOON)
        return await self.jobs.result(key, partial(score_frame, frame), Priority.SOON)
